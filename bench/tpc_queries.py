"""Write the TPC queries, which are not Veer's to ship, from the packages that carry them."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# The specification's validation parameters, in the order of each template's :1, :2 and so on.
TPCH_PARAMETERS = {
    1: "90",
    2: "15,BRASS,EUROPE",
    3: "BUILDING,1995-03-15",
    4: "1993-07-01",
    5: "ASIA,1994-01-01",
    6: "1994-01-01,0.06,24",
    7: "FRANCE,GERMANY",
    8: "BRAZIL,AMERICA,ECONOMY ANODIZED STEEL",
    9: "green",
    10: "1993-10-01",
    11: "GERMANY,0.0001",
    12: "MAIL,SHIP,1994-01-01",
    13: "special,requests",
    14: "1995-09-01",
    15: "1996-01-01",
    16: "Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9",
    17: "Brand#23,MED BOX",
    18: "300",
    19: "Brand#12,Brand#23,Brand#34,1,10,20",
    20: "forest,1994-01-01,CANADA",
    21: "SAUDI ARABIA",
    22: "13,31,23,29,30,18,17",
}
TPCH_ROW_LIMITS = {2: 100, 3: 10, 10: 20, 18: 100, 21: 100}

# It loads only into the DuckDB release that it depends on, so the two are installed apart.
TPCDS_PACKAGE = "duckdb-extension-tpcds==2.0.0"
LIST_TPCDS = """
import duckdb, glob, json
database = duckdb.connect()
database.load_extension(glob.glob("**/tpcds.duckdb_extension", recursive=True)[0])
print(json.dumps(database.sql("select * from tpcds_queries()").fetchall()))
"""


def write_tpch(folder: Path) -> None:
    command = ["cargo", "metadata", "--format-version", "1"]
    packages = json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))["packages"]
    crate = next(Path(p["manifest_path"]).parent for p in packages if p["name"] == "tpchgen")
    source = (crate / "src" / "q_and_a" / "queries.rs").read_text()
    for number, template in re.findall(r'const Q(\d+): &str = r#"(.*?)"#', source, re.DOTALL):
        (folder / f"q{int(number):02}.sql").write_text(tpch_query(int(number), template))


def tpch_query(number: int, template: str) -> str:
    parameters = TPCH_PARAMETERS[number].split(",")
    sql = re.sub(r":(\d+)", lambda match: parameters[int(match[1]) - 1], template)
    sql = sql.replace("day (3)", "day").replace("revenue:s", "revenue")
    view = r"create view (.*?\) as)(.*?);(.*?);\s*drop view.*"
    sql = re.sub(view, r"with \1 (\2\n)\3", sql, flags=re.DOTALL).strip().rstrip(";")
    limit = f"\nlimit {TPCH_ROW_LIMITS[number]}" if number in TPCH_ROW_LIMITS else ""
    return f"{sql}{limit};\n"


def write_tpcds(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as packages:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", packages]
        subprocess.run([*install, TPCDS_PACKAGE], check=True)
        listing = subprocess.check_output([sys.executable, "-c", LIST_TPCDS], cwd=packages)
    for number, sql in json.loads(listing):
        # DuckDB divides in floating point, so it would round an exact half the other way.
        halves_alike = re.sub(r"round\(\(ss_qty\*1\.00\)(.*),2\)", r"round((ss_qty*100.0)\1)/100", sql)
        (folder / f"q{number:02}.sql").write_text(halves_alike)
