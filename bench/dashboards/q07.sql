-- A group for each user.
select user_id, count(*) as events, sum(amount) as revenue, max(ts) as last_seen
from events
group by user_id
order by events desc, user_id
limit 10;
