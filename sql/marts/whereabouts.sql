-- One row is a user's last reported position on one day. `moment` is that day's end, in days
-- from $at.
with located as (
    select
        events."user",
        events.lat,
        events.lon,
        coalesce((epoch_us(events.time) - epoch_us($at)) / 86400e6, $long_ago) as moment
    from events
    where events.lat is not null and events.lon is not null
),

daily as (
    select
        located."user",
        floor(located.moment) + 1 as day_end,
        max({ 'moment': located.moment, 'lat': located.lat, 'lon': located.lon }) as latest
    from located
    group by located."user", day_end
)

select
    daily."user",
    daily.day_end::float as moment,
    struct_extract(daily.latest, 'lat') as lat,
    struct_extract(daily.latest, 'lon') as lon
from daily
order by daily.day_end, daily."user"
