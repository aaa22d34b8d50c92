-- A join on ranges.
select bands.low, count(*) as events
from events
join (select n * 25 as low, n * 25 + 24 as high from generate_series(0, 200) steps(n)) bands
  on latency between bands.low and bands.high
group by bands.low
order by bands.low;
