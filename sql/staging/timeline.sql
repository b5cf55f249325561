-- One row is a quarter of an hour of one table in one file that has not been withdrawn.
select
    files.file_id,
    files.name,
    slots.table_name,
    slots.time,
    slots.time_zoned,
    sum(slots.row_count)::bigint as row_count,
    bit_xor(slots.digest) as digest
from slots
inner join files on slots.file_id = files.file_id
where not files.withdrawn
group by files.file_id, files.name, slots.table_name, slots.time, slots.time_zoned
order by files.name, files.file_id, slots.table_name, slots.time, slots.time_zoned
