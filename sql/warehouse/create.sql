-- The warehouse, format 1: every row that was ever read, typed but otherwise as it came.
-- A time is UTC where its `_zoned` column is true, and the wall clock as written where it is not.
create table format (version integer not null);
insert into format values (1);

create sequence file_ids;

-- One row is a log file, as last read.
create table files (
    file_id integer not null,
    logs varchar not null,
    name varchar not null,
    sha256 varchar not null,
    etag varchar,
    bytes bigint not null,
    read_with varchar not null,
    attributes varchar[] not null,
    notes varchar[] not null,
    withdrawn boolean not null
);

-- One row sums up a file's rows of one table in one quarter of an hour. Every zone's midnight falls
-- between two of them, so they tell what a night sees without a look at its rows.
create table slots (
    file_id integer not null,
    table_name varchar not null,
    time timestamp,
    time_zoned boolean,
    row_count bigint not null,
    digest ubigint not null
);

create table answers (
    file_id integer not null,
    task_id varchar,
    user_id varchar,
    value varchar,
    time timestamp,
    started timestamp,
    time_zoned boolean,
    started_zoned boolean,
    line uinteger
);

-- `attributes` is a JSON object of the file's other columns.
create table tasks (
    file_id integer not null,
    task_id varchar,
    category varchar,
    kind enum('categorical', 'numeric'),
    options varchar[],
    answers_needed bigint,
    opens_at timestamp,
    closes_at timestamp,
    payment double,
    lat double,
    lon double,
    text varchar,
    opens_at_zoned boolean,
    closes_at_zoned boolean,
    line uinteger,
    attributes varchar
);

create table events (
    file_id integer not null,
    user_id varchar,
    task_id varchar,
    event enum('browse', 'select', 'skip', 'complete'),
    time timestamp,
    lat double,
    lon double,
    time_zoned boolean,
    line uinteger
);

create table gold (
    file_id integer not null,
    task_id varchar,
    value varchar,
    time timestamp,
    time_zoned boolean,
    line uinteger
);

create table reviews (
    file_id integer not null,
    task_id varchar,
    value varchar,
    expert_id varchar,
    time timestamp,
    time_zoned boolean,
    line uinteger
);

create table users (
    file_id integer not null,
    user_id varchar,
    lat double,
    lon double,
    blocked boolean,
    line uinteger
);

create table rejects (
    file_id integer not null,
    table_name varchar not null,
    line uinteger,
    reason varchar,
    "row" varchar,  -- noqa: RF06
    time timestamp,
    time_zoned boolean
);
