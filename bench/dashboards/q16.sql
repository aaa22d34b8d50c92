-- A regular expression.
select regexp_replace(email, '^.*@([^.]+)[.].*$', '\1') as provider, count(*) as users from users group by 1 order by 1;
