-- One row is a quarter of an hour of one table in one file: the rows that count, or those that a
-- later version replaced.
select
    file_id,
    table_name,
    time,
    time_zoned,
    replaced,
    sum(row_count)::bigint as row_count,
    min(first_line) as first_line,
    bit_xor(digest) as digest
from quarter_hours
group by file_id, table_name, time, time_zoned, replaced
order by file_id, table_name, time, time_zoned, replaced
