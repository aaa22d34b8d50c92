-- Percentiles by group.
select kind,
       percentile_cont(0.5) within group (order by latency) as median,
       percentile_cont(0.99) within group (order by latency) as p99
from events
group by kind
order by kind;
