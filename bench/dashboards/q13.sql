-- A substring search.
select country, count(*) as hits from events where url like '%garden/item-77%' group by country order by country;
