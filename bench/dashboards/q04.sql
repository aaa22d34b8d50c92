-- The latest rows that pass a filter.
select event_id, ts, url, latency from events where status = 500 order by ts desc limit 50;
