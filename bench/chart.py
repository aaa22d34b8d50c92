"""Draw docs/performance.svg from the first table of docs/performance.md."""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
SERIES = {"Cache off": "#2f6fb3", "Warm cache": "#e08a1e"}
LEFT, TOP, UNIT, BAR, GAP = 180, 52, 440, 16, 14


def geomeans() -> dict[str, list[float]]:
    table = re.search(r"^\|Suite\|.*?\n\n", (DOCS / "performance.md").read_text(), re.MULTILINE | re.DOTALL)
    assert table, "performance.md has no table of suites"
    header, _, *rows = (line.strip("|").split("|") for line in table[0].strip().splitlines())
    return {row[0]: [float(row[header.index(name)].split(" / ")[0]) for name in SERIES] for row in rows}


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, color: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR - 2}" fill="{color}"/>'


def main() -> None:
    shapes = [text(LEFT, 18, "Veer's time as a share of DuckDB's on the same Parquet files (geometric mean)")]
    for number, (name, color) in enumerate(SERIES.items()):
        shapes += [bar(LEFT + 110 * number, 28, BAR, color), text(LEFT + 110 * number + BAR + 5, 40, name)]
    y = TOP
    for suite, ratios in geomeans().items():
        shapes.append(text(LEFT - 8, y + BAR + 3, suite, "end"))
        for ratio, color in zip(ratios, SERIES.values(), strict=True):
            shapes += [bar(LEFT, y, ratio * UNIT, color), text(LEFT + ratio * UNIT + 5, y + 12, f"{ratio:.2f}")]
            y += BAR
        y += GAP
    shapes.append(f'<path d="M{LEFT + UNIT} {TOP}V{y - GAP}" stroke="#555" stroke-dasharray="4"/>')
    shapes.append(text(LEFT + UNIT, y + 2, "DuckDB = 1", "middle"))
    size = f'width="{LEFT + UNIT + 60}" height="{y + GAP}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    (DOCS / "performance.svg").write_text("\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"]))


if __name__ == "__main__":
    main()
