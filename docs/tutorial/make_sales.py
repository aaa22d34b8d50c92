"""Writes shop/sales, the tutorial's made-up Parquet files. Needs pyarrow."""

import datetime
import math
import random
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

PRICES = {"coffee": "3.50", "tea": "2.80", "bun": "4.20", "ice cream": "5.00"}
STORES = ["007", "012", "031", "044"]


def sales_of(year: int, chance: random.Random) -> pa.Table:
    rows = []
    for number in range(365):
        day = datetime.date(year, 1, 1) + datetime.timedelta(number)
        summer = math.sin(math.pi * number / 365) ** 2
        for _ in range(4 + round(6 * summer)):
            [product] = chance.choices(list(PRICES), [4, 2, 3, 8 * summer])
            [store] = chance.choices(STORES, [5, 3, 2, 2])
            buyer = {"is_member": chance.random() < 0.3, "paid_by": chance.choice(["card", "card", "cash"])}
            amount = Decimal(PRICES[product]) * chance.randint(1, 4)
            rows.append({"day": day, "store": store, "product": product, "amount": amount, "buyer": buyer})
    return pa.Table.from_pylist(rows)


if __name__ == "__main__":
    for year in [2025, 2026]:
        folder = Path(__file__).parent / f"shop/sales/year={year}"
        folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(sales_of(year, random.Random(year)), folder / "part-0.parquet", compression="zstd")
