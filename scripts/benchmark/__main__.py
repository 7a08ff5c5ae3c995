"""Options, and the choice of sections."""

import argparse
import random
import tempfile
from pathlib import Path

from .bench import Bench
from .sections import SECTIONS


def counts(text: str) -> list[int]:
    return [round(float(count.replace("k", "e3").replace("M", "e6"))) for count in text.split(",")]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="At full size, the sections need 12 GiB of RAM and 65 GB of disk.\n"
        "Set RDBFORGE_PROGRAM to time that program, with its examples/ beside it, in place of a new release build.",
        epilog="sections:\n" + "\n".join(f"  {name:9}{run.__doc__}" for name, run in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", help="the sections to run (default: all)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply every record count, as in 0.01")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each quick command (default: 5)")
    parser.add_argument("--dir", type=Path, default=Path("target"), help="where data is kept (default: target)")
    parser.add_argument("--rows", type=Path, help="a folder with your own users.csv, users.jsonl and users.parquet")
    parser.add_argument("--dump", type=Path, help="your own dump, for the section on dumps")
    matrix = parser.add_argument_group("the matrix")
    matrix.add_argument("--sizes", type=counts, default="1k,1M,20M", help="numbers of records (default: 1k,1M,20M)")
    matrix.add_argument("--cells", default="", help="parts of the names to take or leave, as in 'input:,dump,!gzip'")
    matrix.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the data (default: a new one)")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory(prefix="bench-", dir=options.dir) as folder:
        cells = [part for part in options.cells.split(",") if part]
        bench = Bench(
            Path(folder).resolve(),
            options.scale,
            options.rounds,
            options.rows,
            options.sizes,
            cells,
            options.seed,
            options.dump,
        )
        for name in options.sections or SECTIONS:
            SECTIONS[name](bench)


main()
