-- A look-up by a sorted key.
select * from events where event_id = 7654321;
