-- One row is a user in a category: how many tasks they finished, and how many they abandoned.
-- A task that is selected and still open is neither, yet.
with taken as (
    select
        events."user",
        events.task,
        events.category,
        bool_or(events.completes) as completed,
        max(events.time) filter (events.skips) as skipped_at,
        max(events.time) filter (events.selects) as selected_at,
        bool_or(events.skips) as skipped,
        any_value(events.closes_at) as closes_at
    from events
    anti join answers on events."user" = answers."user" and events.task = answers.task
    group by events."user", events.task, events.category
),

outcomes as (
    select
        "user",
        category,
        true as finished
    from answers
    union all
    select
        "user",
        category,
        completed as finished
    from taken
    where
        completed
        or (skipped and not coalesce(selected_at > skipped_at, false))
        or coalesce(closes_at <= $at, selected_at <= $stale_before, true)
)

select
    "user",
    category,
    count(*) filter (finished) as finished,
    count(*) filter (not finished) as abandoned
from outcomes
group by "user", category
order by "user", category
