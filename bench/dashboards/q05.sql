-- A distinct count of integers.
select count(distinct user_id) as users from events;
