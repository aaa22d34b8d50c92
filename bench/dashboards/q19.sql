-- The gaps between a user's events.
select count(*) filter (where ts - previous > interval '30 minutes') as returns, count(previous) as gaps
from (select ts, lag(ts) over (partition by user_id order by ts) as previous from events where ts < '2025-07-01') pairs;
