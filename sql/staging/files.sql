-- One row is a loaded file, in order of path: of two rows with one time, the later counts.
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
