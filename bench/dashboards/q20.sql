-- A moving average and a running total.
select max(moving) as highest, max(running) as total
from (
  select avg(latency) over (order by ts rows 99 preceding) as moving, sum(amount) over (order by ts) as running
  from events
  where ts < '2025-04-01'
) series;
