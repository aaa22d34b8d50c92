-- A page far into a sorted list.
select email, signed_up from users order by email, user_id limit 100 offset 500000;
