-- One row is a task at one of the moments asked about, with the interest it had drawn by then.
with earlier as (
    select
        asked.task,
        asked.moment,
        asked.moment - matrix.seen as since_seen,
        case when matrix.taken < asked.moment then asked.moment - matrix.taken end as since_taken
    from asked
    inner join matrix on asked.task = matrix.task and asked.moment > matrix.seen
)

select
    task,
    moment,
    count(*) as looks,
    count(since_taken) as takes,
    count(*) filter (where since_taken <= 1) as takes_in_a_day,
    count(*) filter (where since_taken <= 3) as takes_in_three_days,
    min(since_taken) as idle_days,
    max(since_seen) as known_days
from earlier
group by task, moment
