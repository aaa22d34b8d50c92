#!/usr/bin/env python3
"""Write the dashboard suite's Parquet tables to OUT_DIR: a year of a web shop's events, and its users.

Every value is a hash of its row number, so the same scale and DuckDB version give the same rows.
"""

import argparse
from pathlib import Path

import duckdb


def table_queries(scale: float) -> dict[str, str]:
    """pick(i, n, stream) is uniform on 0..n-1, and skewed(i, n, stream) favours small values."""
    users, events = int(1e6 * scale), int(1e7 * scale)
    return {
        "users": f"""
            select i as user_id, 'user' || pick(i, 1000000000, 1) || '@mail' || skewed(i, 50, 2) || '.example' as email,
                   ['free', 'plus', 'team', 'enterprise'][1 + skewed(i, 4, 3)] as plan,
                   date '2022-01-01' + pick(i, 1000, 4) as signed_up
            from range({users}) t(i)""",
        # In the order of time, as a log is written.
        "events": f"""
            select i as event_id,
                   timestamp '2025-01-01' + to_microseconds(i * (31536000000000 // {events}) + pick(i, 999999, 5)) as ts,
                   skewed(i // 4, {users}, 6)::bigint as user_id,
                   md5((i // 4)::text)[:16] as session,
                   ['view', 'search', 'click', 'cart', 'buy', 'refund'][1 + skewed(i, 6, 7)] as kind,
                   'country-' || skewed(i // 4, 120, 8) as country,
                   ['phone', 'desktop', 'tablet'][1 + skewed(i // 4, 3, 9)] as device,
                   'https://shop' || skewed(i, 40, 10) || '.example/' || ['shoes', 'Books', 'garden', 'toys'][1 + pick(i, 4, 11)]
                       || '/item-' || skewed(i, 20000, 12) as url,
                   case when pick(i, 5, 13) = 0 then 'word' || skewed(i, 3000, 14) || ' word' || skewed(i, 300, 15) end
                       as phrase,
                   [200, 200, 200, 304, 404, 500][1 + skewed(i, 6, 16)]::smallint as status,
                   (5 + skewed(i, 5000, 17))::int as latency,
                   pick(i, 1000000, 18) / 1000000.0::double as score,
                   case when pick(i, 4, 19) = 0 then (skewed(i, 50000, 20) * 0.01)::decimal(12, 2) end as amount
            from range({events}) t(i)""",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", metavar="OUT_DIR", type=Path)
    parser.add_argument("--scale", type=float, default=1, help="default: 1, ten million events")
    args = parser.parse_args()

    db = duckdb.connect()
    db.execute("set enable_progress_bar = false")
    db.execute("create macro pick(i, n, stream) as (hash(i * 32 + stream) % n::ubigint)::int")
    db.execute("create macro skewed(i, n, stream) as floor(n * pow(pick(i, 1000000007, stream) / 1000000007, 3))::int")
    args.out_dir.mkdir(parents=True, exist_ok=True)
    for name, sql in table_queries(args.scale).items():
        db.sql(sql).write_parquet(str(args.out_dir / f"{name}.parquet"), compression="snappy")


if __name__ == "__main__":
    main()
