"""Turn files and DataFrames into Redis and Valkey data offline, and know the memory that it needs.

    report = rdbforge.build(df, "HSET user:{id} name {name}", "dump.rdb", ttl="2d")

The package carries the `rdbforge` program, which does all the work. `rdbforge.spark` runs it on Spark.
"""

from rdbforge._commands import build, diff, estimate, export, load, plan, verify
from rdbforge._program import CheckFailed, Error, Report, binary

__all__ = ["CheckFailed", "Error", "Report", "binary", "build", "diff", "estimate", "export", "load", "plan", "verify"]
