-- Daily buckets.
select date_trunc('day', ts) as day, kind, count(*) as events, sum(amount) as revenue
from events
group by 1, 2
order by 1, 2;
