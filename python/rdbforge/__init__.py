"""Turn flat files and Spark DataFrames into Redis and Valkey data offline.

The package carries the `rdbforge` program, which does all the work. `rdbforge.spark` runs it on Spark.
"""

from rdbforge._program import CheckFailed, Error, Report, binary

__all__ = ["CheckFailed", "Error", "Report", "binary"]
