-- One row is a truth that lacks a result, or lies outside its interval. There should be none.
with judged as (
    select
        task_id,
        case
            when label is null and estimate is null then 'has no result'
            when label is not null and confidence is null then 'has no confidence'
            when label is null and not coalesce(estimate between low and high, false)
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
