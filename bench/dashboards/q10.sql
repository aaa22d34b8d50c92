-- A heat map by weekday and hour.
select extract(dow from ts) as weekday, extract(hour from ts) as hour, avg(latency) as latency
from events
group by 1, 2
order by 1, 2;
