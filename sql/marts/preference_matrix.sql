-- One row is a task that a user has come across, with when they first saw, took and finished it.
-- Without `taken` it was browsed and passed over. A row of the logs without a time has $undated.
with acts as (
    select
        events."user",
        events.task,
        coalesce(events.time, $undated) as moment,
        events.selects or events.completes as takes,
        events.completes as finishes
    from events
    union all
    select
        answers."user",
        answers.task,
        coalesce(answers.time, $undated) as moment,
        true as takes,
        true as finishes
    from answers
)

select
    acts."user",
    acts.task,
    min(acts.moment) as seen,
    min(case when acts.takes then acts.moment end) as taken,
    min(case when acts.finishes then acts.moment end) as finished
from acts
group by acts.task, acts."user"
order by acts.task, taken, acts."user"
