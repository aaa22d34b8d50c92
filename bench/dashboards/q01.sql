-- Headline figures over the whole table.
select count(*) as events, sum(amount) as revenue, avg(latency) as latency, max(ts) as latest, max(score) as best
from events;
