-- One row is an offer that must not be made. There should be none.
with offers as (
    select
        users."user",
        users.blocked,
        users.paused,
        tasks.task_id,
        tasks.closes_at
    from recommendations
    inner join users on recommendations.user_id = users.user_id
    inner join tasks on recommendations.task_id = tasks.task_id
)

select
    task_id,
    'is offered though it has closed, or to a blocked or paused user' as fault
from offers
where blocked or paused or closes_at < $at
union all
select
    offers.task_id,
    'is offered to a user who has answered it' as fault
from answers
inner join offers on answers."user" = offers."user" and answers.task_id = offers.task_id
order by task_id
