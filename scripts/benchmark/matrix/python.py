"""The steps that need Python's packages, each run as a process in the benchmark's folder.

A timed step prints the seconds of its call alone, since a user's program already holds its data or session.
"""

import os
import sys
import time
from collections.abc import Callable

import pyarrow as pa
import pyarrow.parquet as pq

import rdbforge

LAYOUT = "HSET h:{id} {*}"


def timed(call: Callable[[], object]) -> None:
    start = time.perf_counter()
    call()
    print(f"seconds: {time.perf_counter() - start}")


def from_table(kind: str) -> None:
    table = pq.read_table("rows.parquet")
    data = table.to_pandas() if kind == "pandas" else table
    timed(lambda: rdbforge.build(data, LAYOUT, "out"))


def on_spark() -> None:
    from pyspark.sql import SparkSession

    from rdbforge.spark import build

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.log.level": "FATAL"}
    with SparkSession.builder.master("local[*]").config(map=dict(settings)).getOrCreate() as spark:
        rows = spark.read.parquet("rows.parquet")
        timed(lambda: build(rows, LAYOUT, "out"))


def write_arrow_file() -> None:
    rows = pq.ParquetFile("rows.parquet")
    with pa.ipc.new_stream("rows.arrow", rows.schema_arrow) as stream:
        for batch in rows.iter_batches():
            stream.write(batch)


match sys.argv[1]:
    case "pyarrow" | "pandas" as kind:
        from_table(kind)
    case "spark":
        on_spark()
    case "arrow-file":
        write_arrow_file()
