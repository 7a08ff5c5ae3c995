"""Jobs that share no folder with their executors: to S3, and from a client of Spark Connect."""

import os
import subprocess
import sys

import pyarrow as pa
import pytest

import rdbforge
from rdbforge.spark import build

LAYOUT = "RPUSH {id|last:2} {id}"
IDS = pa.table({"id": range(100, 1100)})


def test_files_and_shards_go_to_s3_and_no_part_stays(spark, s3, tmp_path):
    seen = spark.sparkContext.parallelize([0, 1], 2).map(lambda _: dict(os.environ)).collect()
    assert all(s3.variables.items() <= variables.items() for variables in seen)

    ids = spark.range(100, 1100, numPartitions=2)
    for name, options in [("one.rdb", {}), ("shards", {"shards": 3})]:
        report = build(ids, LAYOUT, f"s3://test/spark/{name}", **options)
        rdbforge.build(IDS, LAYOUT, tmp_path / name, **options)
        for path in [f"{name}/{shard['path']}" for shard in report["shards"]] if options else [name]:
            assert s3.get(f"spark/{path}") == (tmp_path / path).read_bytes()
    with pytest.raises(rdbforge.Error, match="already exists"):
        build(ids, LAYOUT, "s3://test/spark/shards", shards=3)
    with pytest.raises(rdbforge.CheckFailed):
        build(ids, LAYOUT, "s3://test/spark/large.rdb", budget=1)
    listing = s3.get()
    assert b"spark/shards/manifest.json" in listing and b"/part-" not in listing and b"large.rdb<" not in listing


def test_a_client_of_spark_connect_builds_and_hears_of_a_bad_record(spark, connect_port, tmp_path):
    client = f"""
import rdbforge.spark
from pyspark.sql import SparkSession
spark = SparkSession.builder.remote("sc://127.0.0.1:{connect_port}").getOrCreate()
rdbforge.spark.build(spark.range(100, 1100, numPartitions=2), {LAYOUT!r}, "ours.rdb")
try:
    rdbforge.spark.estimate(spark.range(1, numPartitions=1).selectExpr("'xy' as id"), "SET {{id|unhex}} 1")
except rdbforge.Error as error:
    print(error)
"""
    assert subprocess.check_output([sys.executable, "-c", client], cwd=tmp_path).startswith(b"partition 0:1: ")
    rdbforge.build(IDS, LAYOUT, tmp_path / "theirs.rdb")
    assert (tmp_path / "ours.rdb").read_bytes() == (tmp_path / "theirs.rdb").read_bytes()
