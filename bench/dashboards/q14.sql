-- A search that ignores case.
select count(*) as hits from events where url ilike '%books/item-1%' and lower(phrase) like '%word2%';
