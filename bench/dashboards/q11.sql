-- Five-minute buckets of one week, as Grafana writes them.
select floor(extract(epoch from ts) / 300) * 300 as time, count(*) as events, max(latency) as slowest
from events
where ts between '2025-06-01' and '2025-06-08'
group by 1
order by 1;
