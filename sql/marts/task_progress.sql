-- One row is a task that somebody has finished: how many users have, and when the last one did.
select
    matrix.task,
    count(*) as finishers,
    max(matrix.finished) as last_finished
from matrix
where matrix.finished is not null
group by matrix.task
