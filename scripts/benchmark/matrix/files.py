"""The matrix's input: one seeded table, and its rows in every format."""

from ..bench import RDBFORGE, Bench
from ..rows import duckdb

LAYOUT = "-l 'HSET h:{id} {*}'"
# A page has about 40 events and a user about 4, at any size, so that only the amount of work changes.
TABLE = """
select 30000000 + n as id,
    1900000000000 + 20 * n as ms,
    '/p/' || hash(n, {seed}, 1) % (1 + {count} // 40) as page,
    left(md5((hash(n, {seed}, 2) % (1 + {count} // 4))::text), 12) as user,
    translate(left(md5(hash(n, {seed}, 3)::text), 5 + (hash(n, {seed}, 4) % 16)::int), '0123456789', 'ghiklmnopr')
        as name,
    (1 + hash(n, {seed}, 5) % 500)::int as points,
    (3600 + hash(n, {seed}, 6) % 86400)::int as ttl,
    round((hash(n, {seed}, 7) % 3600000)::int / 10000 - 180, 4) as lon,
    round((hash(n, {seed}, 8) % 1600000)::int / 10000 - 80, 4) as lat
from range({count}) numbers(n)
"""


def exported(name: str, options: str = "", select: str = "*") -> tuple[str, str]:
    return "rows.parquet", duckdb(f"copy (select {select} from 'rows.parquet') to '{name}' {options}")


def recipe(name: str, count: int, seed: int) -> tuple[str | None, str]:
    """The file that `name` is made from, and the command that makes it."""
    recipes: dict[str, tuple[str | None, str]] = {
        "rows.parquet": (None, duckdb(f"copy ({TABLE.format(count=count, seed=seed)}) to 'rows.parquet'")),
        "rows.csv": exported(name),
        "rows.csv.gz": ("rows.csv", "gzip -1 < rows.csv > rows.csv.gz"),
        "rows.csv.zst": exported(name),
        "rows.tsv": exported(name, "(delimiter '\t')"),
        "rows.txt": exported(name, "(delimiter ' ')"),
        "rows.jsonl": exported(name),
        "rows.json": exported(name, "(array)"),
        "parts": exported(name, "(format parquet, partition_by part)", "*, id % 8 as part"),
        "rows.arrow": ("rows.parquet", "$PYTHON -m benchmark.matrix.python arrow-file"),
        "rows.rdb": ("rows.csv", f"{RDBFORGE} build rows.csv {LAYOUT} -o rows.rdb -q"),
        "rows.resp": ("rows.csv", f"{RDBFORGE} build rows.csv {LAYOUT} --format resp -o rows.resp -q"),
    }
    return recipes[name]


class Files:
    """Makes files when they are first needed. Only those that many cells read are kept, to save disk."""

    KEPT = ("rows.parquet", "rows.csv", "rows.rdb")

    def __init__(self, bench: Bench, count: int) -> None:
        self.bench, self.count = bench, count
        self.made: set[str] = set()

    def make(self, name: str) -> None:
        if name not in self.made:
            source, command = recipe(name, self.count, self.bench.seed)
            if source:
                self.make(source)
            self.made.add(name)
            self.bench.run(command)

    def remove(self, but: tuple[str, ...] = ()) -> None:
        self.bench.run(" ".join(["rm -rf out", *self.made.difference(but)]))
        self.made.intersection_update(but)
