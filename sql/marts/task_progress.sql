-- One row is a task, in order of code: how far it has come, and until when it matters.
-- `ends_at` is when it closes or filled up. A night whose window starts after `matters_until` can
-- neither offer it nor learn from it.
with uptake as (
    select
        matrix.task,
        count(matrix.taken) as takers,
        -- A task still needs the answers that blocked users gave.
        count(case when not matrix.blocked then matrix.finished end) as finishers,
        max(case when not matrix.blocked then matrix.finished end) as last_finished,
        case
            when min(matrix.seen) = $undated then $never
            else greatest(max(matrix.seen), max(matrix.taken), max(matrix.finished))
        end as last_seen
    from matrix
    group by matrix.task
),

counted as (
    select
        tasks.task,
        tasks.closes_at,
        uptake.last_seen,
        uptake.last_finished,
        coalesce(uptake.takers, 0)::integer as takers,
        coalesce(uptake.finishers, 0)::integer as finishers,
        coalesce(coalesce(uptake.finishers, 0) >= tasks.answers_needed, false) as filled
    from tasks
    left join uptake on tasks.task = uptake.task
)

select
    task,
    takers,
    finishers,
    filled,
    last_seen,
    least(closes_at, if(filled, coalesce(last_finished, $undated), $never)) as ends_at,
    greatest(ends_at, last_seen) as matters_until
from counted
order by task
