-- Top rows, with all their columns.
select * from events order by score desc, event_id limit 20;
