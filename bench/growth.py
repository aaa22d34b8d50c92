"""Show how each query's time grows from one `compare.py --json` run to another, on more data."""

import argparse
import json
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("smaller", type=Path)
    parser.add_argument("larger", type=Path)
    args = parser.parse_args()
    smaller, larger = (json.loads(path.read_text()) for path in [args.smaller, args.larger])
    for query in smaller:
        before, after = smaller[query]["seconds"], larger[query]["seconds"]
        print(query, *(f"{engine} {after[engine] / before[engine]:5.1f}" for engine in before), sep="  ")


if __name__ == "__main__":
    main()
