#!/usr/bin/env python3
"""Write the field suite's tables: the shapes that real lakes hold and TPC data lacks.

    python generate.py OUT [--scale 1]

The rows are a function of their number, so every run writes the same ones.
"""

import argparse
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

MACROS = """
create macro pick(i, salt, n) as (hash(i, salt) % n::ubigint)::bigint;
create macro skewed(i, salt, n) as floor(pow(n, pick(i, salt, 1000000) / 1e6))::bigint - 1;
create macro word(k) as substr(translate(md5(k::text), '0123456789', 'aeioulnrst'), 1, 4 + (k % 6)::int);
create macro link(k) as 'https://' || if(k % 3 = 0, 'www.', '') || word(skewed(k, 1, 20000)) || '.example/'
    || word(k % 500) || '/' || word(k) || if(k % 997 = 0, '/google', '') || '?ref=' || md5(k::text)[:4 + (k % 28)::int];
"""

VISITS = """
select (hash(i, 0) >> 1)::bigint as visit_id, (hash(skewed(i, 1, {n} / 4)) >> 1)::bigint as user_id,
    timestamp '2013-07-01' + to_seconds(i * 2678400 // {n} + pick(i, 2, 600)) as seen, seen::date as day,
    skewed(i // 5000, 3, 3000)::int as site, skewed(i, 4, 5000)::int as region, pick(user_id, 5, 2e9)::int as address,
    link(skewed(i, 6, {n})) as url, if(pick(i, 7, 5) = 0, '', link(skewed(i, 8, {n}))) as referrer,
    word(hash(url) % 90000) || ' ' || word(hash(url) % 7001) || if(hash(url) % 400 = 0, ' Google', ' — новости') as title,
    if(pick(i, 9, 7) > 0, '', word(skewed(i, 10, 200000)) || ' ' || word(skewed(i, 11, 3000))) as phrase,
    if(pick(user_id, 12, 16) > 0, '', word(skewed(user_id, 13, 150))) as device, skewed(user_id, 14, 40)::smallint as maker,
    if(phrase = '', 0, 1 + skewed(i, 15, 60))::smallint as engine, if(pick(i, 16, 150) > 0, 0, 1 + skewed(i, 17, 18))::smallint as campaign,
    (800 + 80 * skewed(user_id, 18, 25))::smallint as width, (500 + 10 * skewed(user_id, 19, 90))::smallint as height,
    (pick(i, 20, 14) = 0)::smallint as reload, (skewed(i, 21, 9) - 1)::smallint as source
from range({n}) t(i)
"""

EVENTS = """
select i as id, timestamp '2025-01-01' + to_seconds(i * 3) as seen,
    {{'id': skewed(i, 1, 300000), 'plan': ['free', 'team', 'pro'][1 + skewed(i, 2, 4)], 'agent': link(skewed(i, 3, 5000)),
      'geo': {{'country': upper(word(skewed(i, 4, 120))[:2]), 'city': word(skewed(i, 5, 9000)), 'lat': pick(i, 6, 18000) / 100 - 90}}}} as who,
    list_transform(range(pick(i, 7, 5)), lambda j: word(skewed(i + j, 8, 400))) as tags,
    list_transform(range(1 + pick(i, 9, 4)), lambda j: {{'sku': skewed(i * 7 + j, 10, 50000), 'quantity': 1 + pick(i + j, 11, 5)::int,
      'price': (pick(i + j, 12, 20000) / 100)::decimal(9, 2)}}) as items,
    map(['source', 'test' || pick(i, 13, 6)], [word(skewed(i, 14, 30)), word(pick(i, 15, 2))]) as labels,
    '{{"action":"' || word(skewed(i, 16, 25)) || '","ms":' || skewed(i, 17, 9000) || ',"page":{{"url":"' || link(skewed(i, 18, 90000))
      || '","depth":' || pick(i, 19, 8) || '}},"ok":' || (pick(i, 20, 30) > 0) || '}}' as payload,
    list_transform(range(16), lambda j: (pick(i * 16 + j, 21, 2000) / 1000 - 1)::real) as embedding
from range({n}) t(i)
"""

READINGS = """
select i as id, md5(i::text) as token, timestamp '2025-01-01' + to_milliseconds(i * 1500) as taken, pick(i, 1, 2000)::int as sensor,
    pick(i, 2, 1e9) / 1e6 as level, 1 + pick(i, 3, 1e7) / 1e5 as flow, (pick(i, 4, 1e7) / 100)::decimal(12, 2) as cost,
    (1 + pick(i, 5, 9999) / 100)::decimal(8, 2) as hours
from range({n}) t(i)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    db = duckdb.connect()
    db.execute(MACROS)

    def write(name: str, query: str, rows: int, **options: object) -> None:
        table = db.sql(query.format(n=int(rows * args.scale))).to_arrow_table()
        pq.write_table(table, args.out / f"{name}.parquet", compression="zstd", **options)

    write("visits", VISITS, 8_000_000)
    write("events", EVENTS, 2_000_000, row_group_size=250_000)
    write(
        "readings",
        READINGS,
        10_000_000,
        write_page_index=True,
        bloom_filter_options={"token": {"ndv": 1 << 20, "fpp": 0.01}},
    )
    columns = ", ".join(f"pick(i, {k}, {10 ** (1 + k % 5)})::int as c{k}" for k in range(1000))
    write("wide", f"select {columns} from range({{n}}) t(i)", 200_000, row_group_size=5_000)

    drops = db.sql(READINGS.format(n=int(1_000_000 * args.scale))).to_arrow_table()
    for part, start in enumerate(range(0, len(drops), 200)):
        folder = args.out / "drops" / f"batch={part // 20}"
        folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(drops.slice(start, 200), folder / f"part-{part}.parquet")


if __name__ == "__main__":
    main()
