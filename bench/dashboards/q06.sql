-- Distinct counts of strings and integers by group.
select device, count(distinct session) as sessions, count(distinct user_id) as users, sum(amount) as revenue
from events
group by device
order by device;
