-- One row is a task that a user has come across, with when they first saw, took and finished it.
-- Without `taken` it was browsed and passed over. Times are days from $at, so they are negative.
with acts as (
    select
        events."user",
        events.task,
        events.time,
        events.selects or events.completes as takes,
        events.completes as finishes
    from events
    union all
    select
        answers."user",
        answers.task,
        answers.time,
        true as takes,
        true as finishes
    from answers
),

dated as (
    select
        acts."user",
        acts.task,
        acts.takes,
        acts.finishes,
        coalesce((epoch_us(acts.time) - epoch_us($at)) / 86400e6, $long_ago)::float as moment
    from acts
)

select
    dated."user",
    dated.task,
    min(dated.moment) as seen,
    min(case when dated.takes then dated.moment end) as taken,
    min(case when dated.finishes then dated.moment end) as finished
from dated
group by dated."user", dated.task
-- Task codes follow categories, so ties are scrambled, one to one, to keep any run of rows varied.
order by
    dated."user",
    seen,
    ((dated.task::bigint + dated."user") * 2654435761 % 4294967296)::uinteger
