-- Top groups by a string with many values.
select url, count(*) as hits from events group by url order by hits desc, url limit 10;
