-- A wide export.
select * from events where ts >= '2025-03-01' and ts < '2025-03-08' order by event_id;
