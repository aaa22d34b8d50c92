-- A histogram, with a spread.
select latency - latency % 100 as bucket, count(*) as events, stddev_samp(score) as spread from events group by 1 order by 1;
