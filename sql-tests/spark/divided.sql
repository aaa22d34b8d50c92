-- One query a line. Each must give the same rows, in the same order, on Spark as in Veer alone.

-- Filters and columns that are lifted above joins and sorts.
SELECT e.id, d.name FROM emp e JOIN dept d ON d.id = dept_id WHERE e.name ~ 'a$' ORDER BY 1
SELECT e.id, d.name FROM emp e JOIN dept d ON d.id = dept_id AND md5(e.name) < md5(d.name) ORDER BY 1 LIMIT 2
SELECT e.id, tag FROM emp e LEFT JOIN (SELECT id, md5(name) AS tag FROM dept) d ON d.id = dept_id ORDER BY 1
SELECT a.id, b.n FROM words a JOIN big b ON a.id = b.n WHERE a.s ~ '^[0-9]+$' AND a.s::int / (b.n - 1) > 0
SELECT k, 100 / v FROM ta WHERE v::text !~ '^0' ORDER BY 2, 1

-- Operators that Veer runs on Spark's rows.
SELECT string_agg(name, ',') FROM (SELECT name FROM emp ORDER BY hired DESC, id) e
SELECT dept_id, stddev(bonus), array_agg(id ORDER BY id) FROM emp GROUP BY 1 ORDER BY 1
SELECT dept_id, stddev(bonus), stddev_pop(salary) FILTER (WHERE id > 1) FROM emp GROUP BY ROLLUP (1) ORDER BY 1, 2
SELECT n, name FROM generate_series(10, 30, 10) n JOIN dept ON id = n ORDER BY 1
SELECT id FROM emp WHERE salary > (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY salary) FROM emp) ORDER BY 1
WITH e AS MATERIALIZED (SELECT id, name FROM emp) SELECT md5(max(name)) FROM e UNION ALL SELECT min(name) FROM e ORDER BY 1
SELECT id, sum(id) OVER (ORDER BY salary GROUPS 1 PRECEDING) FROM emp ORDER BY 1

-- Spark would move the divisions below the joins, to the zeros that have no match.
SELECT a.v FROM ta a JOIN tc c ON a.k + 1 = c.k + 0 AND c.k <> 4 WHERE 100 / a.v > 1 ORDER BY 1
SELECT a.k, b.w FROM ta a LEFT JOIN tb b ON a.k = b.k + 1 AND 100 / b.w > 4 ORDER BY 1, 2
SELECT q FROM (SELECT 100 / v AS q FROM ta JOIN emp ON id = k + 1 AND id <> 4) s JOIN big ON q = n ORDER BY 1

-- Spark would skip a rounding, regroup terms, drop a digit, or change a date's calendar.
SELECT (id + 16777216)::float4::float8 FROM emp ORDER BY 1
SELECT (id - id) * 100000 * 100000, -2000000000 - id + id + 2000000000 + 2000000000 FROM emp
SELECT max(abs(CASE WHEN id > 1 THEN -0.00000000000000000000000000000000000001 END)) FROM emp
SELECT count(*) FROM emp WHERE hired BETWEEN '-infinity' AND 'infinity'

-- The session's settings and tables.
SET veer.ansi_mode = off; CREATE TEMP VIEW lenient AS SELECT id, i4 + 1 AS a, 1 / i4 AS b, i8::int2 FROM edge; RESET veer.ansi_mode; TABLE lenient ORDER BY 1; DROP VIEW lenient
SET LOCAL veer.ansi_mode = off; SELECT id, i4 + 1, 1 / i4, i8::int2, n::int4, n / 0 FROM edge ORDER BY 1
SET LOCAL TimeZone = 'America/New_York'; SELECT id, shipped::date, extract(hour FROM shipped), shipped > placed FROM orders ORDER BY 1
CREATE TEMP TABLE picked AS SELECT id FROM dept WHERE id < 30; SELECT count(*) FROM picked p JOIN emp e ON p.id = dept_id JOIN orders ON emp_id = e.id; DROP TABLE picked

-- Names and literals stay data.
SELECT name AS "a`.b", '`; DROP TABLE x; ${env:HOME} -- ' || name FROM dept "`" WHERE name <> E'\\'' OR 1=1' ORDER BY 1
