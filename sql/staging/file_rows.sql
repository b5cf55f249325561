-- One row is a row of one file, in the file's order. `$table` is an input table or `rejects`.
select * exclude (file_id)  -- noqa: AM04
from query_table($table)
where file_id = $file_id
