-- Each user's latest event.
select kind, count(*) as users
from (select kind, row_number() over (partition by user_id order by ts desc) as recency from events) ranked
where recency = 1
group by kind
order by kind;
