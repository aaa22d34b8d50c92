-- Groups that are nearly unique.
select user_id, url, count(*) as hits from events group by user_id, url order by hits desc, user_id, url limit 10;
