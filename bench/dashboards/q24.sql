-- A funnel by plan.
select u.plan,
       count(*) filter (where e.kind = 'view') as views,
       sum(case when e.kind = 'buy' then 1 else 0 end) as purchases,
       sum(e.amount) as revenue
from events e
join users u on u.user_id = e.user_id
group by u.plan
order by u.plan;
