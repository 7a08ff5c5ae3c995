"""The cluster, the job, and the checks on its output."""

import filecmp
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

import rdbforge
from benchmark.servers import free_port, server

BUCKETS = "HSET {appid}{md5|unhex|first:3} {md5|unhex|skip:3} 1"


@contextmanager
def two_executors(folder: Path, *settings: tuple[str, str]) -> Iterator[SparkSession]:
    """A Spark cluster on loopback whose executors are processes of their own, with one core each."""
    home = folder / "home"
    home.mkdir(parents=True)
    # Workers keep their logs under SPARK_HOME, which should not be the installed package.
    for entry in Path(pyspark.__file__).parent.iterdir():
        (home / entry.name).symlink_to(entry)
    os.environ |= {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder),
        "PYSPARK_PYTHON": sys.executable,
    }
    builder = (
        SparkSession.builder.master("local-cluster[2,1,1024]")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.log.level", "FATAL")
        .config("spark.scheduler.minRegisteredResourcesRatio", "1")
        .config("spark.scheduler.maxRegisteredResourcesWaitingTime", "5min")
        .config("spark.cores.max", "2")
        # Shuffle files stay, so that they can be measured.
        .config("spark.cleaner.referenceTracking", "false")
    )
    for name, value in settings:
        builder = builder.config(name, value)
    with builder.getOrCreate() as spark:
        yield spark


def write_ids(spark: SparkSession, rows: int, files: int, path: Path) -> None:
    ids = spark.range(rows, numPartitions=files).selectExpr("'100001' as appid", "md5(string(id)) as md5")
    ids.write.parquet(str(path))


def command(*arguments: str | Path) -> rdbforge.Report:
    """The report of the single-machine command."""
    report: rdbforge.Report = json.loads(subprocess.check_output([rdbforge.binary(), *arguments, "--json"]))
    return report


def check_same_shards(report: rdbforge.Report, ours: Path, theirs: Path) -> None:
    for path in (shard["path"] for shard in report["shards"]):
        assert filecmp.cmp(ours / path, theirs / path, shallow=False), f"{path} differs"


def check_restore(report: rdbforge.Report, folder: Path, entries: int) -> None:
    """Starts a cluster from the shards in `folder`, which must then hold that many hash fields."""
    with ExitStack() as stack:
        nodes = []
        for shard in report["shards"]:
            bus = str(free_port())
            settings = ["--cluster-enabled", "yes", "--cluster-port", bus]
            node = stack.enter_context(server((folder / shard["path"]).parent, *settings))
            # A node has claimed the slots of the keys that it loaded, and refuses those.
            claims = "".join(f"CLUSTER ADDSLOTS {slot}\n" for a, b in shard["slots"] for slot in range(a, b + 1))
            subprocess.run(node.cli, shell=True, input=claims.encode(), check=True, capture_output=True)
            nodes.append(node)
            nodes[0].ask("CLUSTER", "MEET", "127.0.0.1", str(node.port), bus)
        deadline = time.monotonic() + 120
        while any("cluster_state:ok" not in node.ask("CLUSTER", "INFO") for node in nodes):
            assert time.monotonic() < deadline, "the cluster did not form"
            time.sleep(0.1)
        for node, shard in zip(nodes, report["shards"], strict=True):
            myself = next(line for line in node.ask("CLUSTER", "NODES").splitlines() if "myself" in line)
            assert myself.split()[8:] == [f"{first}-{last}" for first, last in shard["slots"]]
            assert int(node.ask("DBSIZE")) == shard["keys"]
            node.ask("CONFIG", "SET", "busy-reply-threshold", "600000")
        assert sum(node.entries("HLEN") for node in nodes) == entries
