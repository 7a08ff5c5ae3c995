"""Build Redis and Valkey data from a Spark DataFrame, or estimate the memory that it needs.

    report = rdbforge.spark.build(df, "HSET user:{id} name {name}", "/mnt/shared/users", shards=3, ttl="2d")

Spark schedules, shuffles and retries. The `rdbforge` program, which must be installed on every executor,
reads, groups, encodes and prices the records.
"""

import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from rdbforge import _tasks
from rdbforge._program import Error, Option, Report, flags, read_line, report_of, running

__all__ = ["build", "estimate"]

# A job file may hold these for the command's sake. As keyword arguments they can only be a mistake.
_TEXT_OPTIONS = ("dialect", "delimiter", "quote", "comment", "null", "no_null", "skip_rows", "header", "no_header")


def build(
    df: DataFrame,
    layouts: str | Sequence[str],
    path: str | os.PathLike[str],
    *,
    reducers: int | None = None,
    **options: Option,
) -> Report:
    """Writes what `rdbforge build` would write for the rows of `df`, taken by partition and then by row.

    Args:
        df: The records. Layouts name its columns.
        layouts: The commands to run for each row.
        path: The file or folder to write, whole or not at all. It is an `s3://` URL, or this process and
            all executors have the folder that holds it mounted under the same path.
        reducers: The fewest tasks that write the output. By default, Spark's default parallelism.
        options: The command's long options, with `_` for `-`: `shards=3`, `target="redis-7.4"`,
            `ttl="2d"`, `max_errors=10`, `force=True`. Only the driver reads the files that they name.
            `memory` (256 MiB by default), `threads` and `temp_dir` are for each task.

    Returns:
        The report, as the command prints it with `--json`.

    Raises:
        rdbforge.CheckFailed: `budget` or `max_growth` said no. It holds the report.
        rdbforge.Error: An option or a record is bad, or the output cannot be written.
    """
    return _run(df, layouts, path, reducers, options)


def estimate(df: DataFrame, layouts: str | Sequence[str], *, reducers: int | None = None, **options: Option) -> Report:
    """As `build`, but writes no data, and so needs no shared folder."""
    return _run(df, layouts, None, reducers, options)


def _run(
    df: DataFrame,
    layouts: str | Sequence[str],
    path: str | os.PathLike[str] | None,
    reducers: int | None,
    options: Mapping[str, Option],
) -> Report:
    for name in _TEXT_OPTIONS:
        if options.get(name) is not None:
            raise Error(f"{name} applies only to text, and not to a DataFrame; give it to Spark's reader")
    if reducers is None:
        reducers = _parallelism(df.sparkSession)
    own = flags({"json": True, "layout": layouts, "output": path, "reducers": reducers})
    with running("spark", "drive", *own, *flags(options)) as driver:
        driver.stdin.write(json.dumps(df.columns).encode() + b"\n")
        driver.stdin.flush()
        driver.stdin.writelines(_map_and_reduce(df, json.loads(read_line(driver.stdout))))
        driver.stdin.write(b"null\n")
        driver.stdin.close()
        text = driver.stdout.read()
    return report_of(text)


def _parallelism(spark: SparkSession) -> int:
    """Spark's default, which Spark Connect does not tell: a range has that many partitions, and ends in the last."""
    return 1 + int(spark.range(1).select(sql.spark_partition_id()).collect()[0][0])


def _map_and_reduce(df: DataFrame, request: Mapping[str, Any]) -> list[bytes]:
    """Runs what the driver asks for, and returns each reducer's result."""
    spec, places, names = request["spec"], request["columns"], df.columns
    # Columns travel under their places, since Spark trips over a name that repeats or holds a dot.
    rows = df.toDF(*(f"c{place}" for place in range(len(names)))).select(*(f"c{place}" for place in places))
    columns = [names[place] for place in places]
    try:
        if request["probe_rows"]:
            spec |= _probe(rows, json.dumps(spec), columns, request["probe_rows"])
        fixed, labels = json.dumps(spec), _labels(df.sparkSession, request["reducers"])
        results = (
            rows.mapInArrow(partial(_tasks.map_partition, fixed, columns, labels), _tasks.SLICES)
            .repartition(request["reducers"], "label")
            .sortWithinPartitions("label", "partition", "sequence")
            .mapInArrow(partial(_tasks.reduce_partition, fixed, labels), _tasks.RESULTS)
        )
        return [result["json"] for result in results.collect()]
    except Exception as failure:
        if cause := _tasks.cause_of(failure):
            raise cause from None
        raise


def _probe(rows: DataFrame, spec: str, columns: Sequence[str], count: int) -> dict[str, Any]:
    """What the first good record adds to the spec."""
    first = rows.mapInArrow(partial(_tasks.probe, spec, columns, count), _tasks.RESULTS).first()
    found: dict[str, Any] = json.loads(first["json"]) if first else {}
    if "error" in found:
        raise Error(found["error"])
    return found


def _labels(spark: SparkSession, count: int) -> list[int]:
    """For each reducer, a number that Spark's hash sends to a task of its own.

    The reducers' own numbers would collide, and leave a third of the tasks idle. Among 64 numbers
    for each task, the chance that one task gets none is e^-64.
    """
    numbers = spark.range(64 * count, numPartitions=1)
    labels = numbers.groupBy(sql.pmod(sql.hash("id"), sql.lit(count))).agg(sql.min("id").alias("label"))
    return sorted(row["label"] for row in labels.collect())
