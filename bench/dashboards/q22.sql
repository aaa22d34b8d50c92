-- A look-up by a scattered key.
select event_id, ts, url from events where user_id = 654321 order by ts;
