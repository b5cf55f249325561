-- The warehouse, format 2, but for the tables of rows: those follow `schemas.py`.
-- A file stores each of its rows once, under a `row_id` that counts from 0 in each table.
-- A range is a run of such rows, whose lines have moved by `line_shift` since they were stored.
-- A time is UTC where its `_zoned` column is true, and the wall clock as written where it is not.
create table if not exists format as select 2 as version;  -- noqa: RF04

-- One row is a log file, followed through its moves. `store/versions.py` explains the columns.
create table if not exists files (
    file_id integer not null,
    logs varchar not null,
    path varchar not null,
    name varchar not null,
    present boolean not null,
    etag varchar,
    counted_beside varchar not null,
    edits varchar not null
);

-- One row is one content of a file, as one reader read it.
create table if not exists versions (
    version_id integer not null,
    file_id integer not null,
    number integer not null,
    path varchar not null,
    loaded_at timestamp not null,
    sha256 varchar not null,
    bytes bigint not null,
    unpacked_sha256 varchar not null,
    unpacked_bytes bigint not null,
    extends boolean not null,
    read_with varchar,
    withdrawal integer not null,
    grew_past integer[] not null,
    row_count bigint not null,
    last_line bigint not null,
    has_undated boolean not null,
    first_time timestamp,
    last_time timestamp,
    filled varchar[] not null,
    attributes varchar[] not null,
    notes varchar[] not null,
    dates varchar[] not null
);

-- One row is a range of a version's rows. They lie in its order.
create table if not exists ranges (
    file_id integer not null,
    version_id integer not null,
    table_name varchar not null,
    first_row bigint not null,
    row_count bigint not null,
    line_shift bigint not null
);

-- One row is a range of rows that count, under the last version that held them.
-- `closed` is true of tasks that an edit removed, and else false or null.
create table if not exists counted (
    file_id integer not null,
    version_id integer not null,
    table_name varchar not null,
    first_row bigint not null,
    row_count bigint not null,
    line_shift bigint not null,
    closed boolean
);

-- One row sums up a file's rows of one table in one quarter of an hour. Every zone's midnight falls
-- between two of them, so they tell what a night sees without a look at its rows. The rows
-- that later versions `replaced` or removed are summed up apart from those that count.
create table if not exists quarter_hours (
    file_id integer not null,
    table_name varchar not null,
    time timestamp,
    time_zoned boolean,
    replaced boolean not null,
    row_count bigint not null,
    first_line bigint,
    digest ubigint not null
);

-- One row is a write of long rows. While there is none, DuckDB is given little memory.
create table if not exists long_rows (table_name varchar not null);

-- One row is something that a load found, and that no published night has told yet.
create table if not exists notices (
    file_id integer not null,
    is_warning boolean not null,
    sentence varchar not null
);

-- One row is a listed file, and what its headings showed it to be.
create table if not exists identified (
    logs varchar not null,
    read_with varchar not null,
    path varchar not null,
    etag varchar not null,
    is_log boolean not null,
    table_name varchar
);
