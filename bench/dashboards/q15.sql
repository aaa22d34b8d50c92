-- Groups by parts of a string.
select split_part(url, '/', 3) as host, count(*) as hits, avg(length(url)) as length
from events
group by 1
order by 1;
