-- One row is a user's last reported position on one UTC day. An event without a time has $undated.
with daily as (
    select
        events."user",
        max({
            'moment': coalesce(events.moment, $undated), 'lat': events.lat, 'lon': events.lon
        }) as latest
    from events
    where events.lat is not null and events.lon is not null
    group by events."user", events.moment::date
)

select
    daily."user",
    struct_extract(daily.latest, 'lat') as lat,
    struct_extract(daily.latest, 'lon') as lon,
    struct_extract(daily.latest, 'moment') as moment
from daily
order by moment, daily."user"
