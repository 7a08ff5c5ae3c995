"""Times the job on Spark and on one machine, and checks that both give the same cluster. Needs Linux."""

import argparse
import os
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import rdbforge.spark
from benchmark.timing import table

from .job import BUCKETS, check_restore, check_same_shards, command, two_executors, write_ids

PROGRAMS = ["JVM", "Python", "rdbforge"]


def cpu_ticks() -> Counter[str]:
    """The CPU time of this process and all below it. The only children that Python reaps are rdbforge."""
    children = defaultdict(list)
    stats = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            head, _, tail = path.read_text().rpartition(")")
            fields, pid = tail.split(), int(path.parent.name)
            stats[pid] = (head.endswith("(java"), int(fields[11]) + int(fields[12]), int(fields[13]) + int(fields[14]))
            children[int(fields[1])].append(pid)
    ticks: Counter[str] = Counter()
    family = [os.getpid()]
    for pid in family:
        is_java, own, reaped = stats[pid]
        ticks.update({"JVM": own + reaped} if is_java else {"Python": own, "rdbforge": reaped})
        family += children[pid]
    return ticks


def size(folder: Path, pattern: str) -> int:
    return sum(path.stat().st_size for path in folder.rglob(pattern))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/spark-bench", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="rows of Parquet (default: 10000000)")
    parser.add_argument("--dir", type=Path, default=Path("target"), help="where data is kept (default: target)")
    options = parser.parse_args()
    rows = []

    @contextmanager
    def timed(name: str) -> Iterator[None]:
        start, before = time.perf_counter(), cpu_ticks()
        yield
        seconds, ticks = time.perf_counter() - start, cpu_ticks() - before
        rows.append([name, f"{seconds:.1f}", *(f"{ticks[each] / os.sysconf('SC_CLK_TCK'):.1f}" for each in PROGRAMS)])

    with tempfile.TemporaryDirectory(prefix="spark-bench-", dir=options.dir) as name:
        folder = Path(name).resolve()
        ids, few, ours, theirs = (folder / name for name in ["ids", "few", "ours", "theirs"])
        with two_executors(folder / "spark") as spark:
            write_ids(spark, options.rows, 4, ids)
            write_ids(spark, 1000, 4, few)
            for name, source in [("First job, 1,000 rows", few), ("1,000 rows", few), ("All", ids), ("All again", ids)]:
                before = size(folder, "shuffle_*.data")
                with timed(f"Spark: {name}"):
                    report = rdbforge.spark.build(spark.read.parquet(str(source)), BUCKETS, ours, shards=3, force=True)
            shuffled = size(folder, "shuffle_*.data") - before
        with timed("One machine: all"):
            command("build", ids, "-l", BUCKETS, "--shards=3", "-o", theirs)

        table(f"{options.rows:,} rows, in seconds", ["", "Wall", *(f"CPU in {each}" for each in PROGRAMS)], rows)
        volumes = {"Parquet": size(ids, "*.parquet"), "Shuffle": shuffled, "RDB": size(ours, "*.rdb")}
        table("Bytes for each row", list(volumes), [[f"{each / options.rows:.1f}" for each in volumes.values()]])
        check_same_shards(report, ours, theirs)
        check_restore(report, ours, options.rows)
        print(f"\nThe shards are byte-identical, and restore into a cluster with {report['keys']:,} keys.")


main()
