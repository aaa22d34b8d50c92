-- Daily active users.
select ts::date as day, count(distinct user_id) as users from events group by 1 order by 1;
