-- One row is a loaded file, in order of path: of two rows with the same time, the later file's counts.
select
    file_id,
    logs,
    name,
    sha256,
    etag,
    bytes,
    read_with,
    attributes,
    notes,
    withdrawn
from files
order by name, file_id
