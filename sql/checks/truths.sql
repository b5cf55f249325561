-- One row is a truth that contradicts its own kind or interval. There should be none.
with judged as (
    select
        task_id,
        case
            when kind = 'categorical' and (label is null or confidence is null)
                then 'has no label'
            when kind = 'numeric' and not coalesce(estimate between low and high, false)
                then 'has no estimate inside its interval'
        end as fault
    from truths
)

select
    task_id,
    fault
from judged
where fault is not null
order by task_id
