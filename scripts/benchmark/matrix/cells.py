"""What the matrix times. Each cell differs in one way from `build` of CSV rows as hashes into one RDB."""

import shlex
from dataclasses import dataclass

from ..bench import RDBFORGE, build
from ..commands import flags
from ..rows import duckdb
from ..servers import BIN
from .files import LAYOUT


@dataclass(frozen=True)
class Run:
    """A shell command. It may use $URL and $CLI of a server, $PYTHON and $RECORDS."""

    name: str
    command: str
    files: tuple[str, ...] = ("rows.csv",)
    before: str = ":"
    """Runs first, and is not timed."""
    is_uploaded: bool = False
    """Whether it reads its files from the S3 server."""


Cell = tuple[Run, Run]
"""Ours, and its peer."""

JOB = f"rows.csv {LAYOUT}"
# Gives a command the loopback server's endpoint and keys, and fails if there is no server.
ON_S3 = "${S3:?} "
EMPTY = "$CLI flushall > /dev/null"
LOADED = f'[[ $($CLI dbsize) = "$RECORDS" ]] || {RDBFORGE} load {JOB} --url $URL -q'


def query(select: str, file: str = "rows.csv") -> Run:
    return Run("DuckDB", duckdb(f"copy ({select}) to 'out' (format csv)") + "; sync out", (file,))


def ordered(file: str, source: str = "") -> Run:
    """Reads the rows, orders them by a hash of their key, and writes them."""
    return query(f"from {source or repr(file)} order by hash(id)", file)


def copied(file: str) -> Run:
    return Run("`cp`", f"cp {file} out; sync out", (file,))


def commands() -> list[Cell]:
    scanned = query("select count(distinct id), max(columns(*)) from 'rows.csv'")
    piped = Run("`redis-cli --pipe`", "$CLI --pipe < rows.resp", ("rows.resp",), EMPTY)
    checked = Run("`redis-check-rdb`", f"{shlex.quote(str(BIN / 'redis-check-rdb'))} rows.rdb", ("rows.rdb",))
    columns = "id=seq,mail=email,name=text:5-20,token=hex:32,age=int:18-90"

    def live(name: str, before: str, options: str = "") -> Cell:
        return Run(f"`{name}`", f"{RDBFORGE} {name} {JOB} --url $URL {options}", before=before), piped

    def on_dump(name: str, command: str) -> Cell:
        return Run(name, f"{RDBFORGE} {command}", ("rows.csv", "rows.rdb")), checked

    return [
        (Run("`build`", build(JOB)), ordered("rows.csv")),
        (Run("`estimate`", f"{RDBFORGE} estimate {JOB}"), scanned),
        (Run("`estimate --project`", f"{RDBFORGE} estimate {JOB} --project $((10 * RECORDS))"), scanned),
        (Run("`plan`", f"{RDBFORGE} plan {JOB}"), scanned),
        (
            Run("`sample`", f"{RDBFORGE} sample --columns {columns} --records $RECORDS > out; sync out"),
            copied("rows.csv"),
        ),
        live("load", EMPTY),
        live("verify", LOADED),
        live("load --sync", LOADED, "--match 'h:*'"),
        live("load --swap", EMPTY, "--match 'h:*'"),
        on_dump("`estimate` of a dump", "estimate rows.rdb"),
        on_dump("`build` of a dump, for Valkey", "build rows.rdb --target valkey-9.1 -o out"),
        on_dump("`build` of a dump, in six shards", "build rows.rdb --shards 6 -o out"),
        on_dump("`build --base` a dump", f"build {JOB} --base rows.rdb -o out"),
        on_dump("`build --since` a dump", f"build {JOB} --since rows.rdb --format resp -o out"),
        on_dump("`diff` of a dump and itself", "diff rows.rdb rows.rdb"),
        on_dump("`export` of a dump", "export rows.rdb -o out.jsonl; mv out.jsonl out"),
    ]


def inputs() -> list[Cell]:
    def read(name: str, file: str, options: str = "", peer: Run | None = None) -> Cell:
        return Run(name, build(f"{file} {LAYOUT} {options}"), (file,)), peer or ordered(file)

    as_rows = build("rows.rdb -l 'HSET {key} {field} {value}'")
    return [
        (Run("CSV from a pipe", "cat rows.csv | " + build(f"- {LAYOUT}")), ordered("rows.csv")),
        read("CSV in gzip", "rows.csv.gz"),
        read("CSV in zstd", "rows.csv.zst"),
        read("Tab-separated", "rows.tsv"),
        read("PostgreSQL's text", "rows.tsv", "--dialect postgres --header"),
        read("Words", "rows.txt", "--dialect words --header", ordered("rows.txt", "read_csv('rows.txt', sep=' ')")),
        read("JSON Lines", "rows.jsonl"),
        read("A JSON array", "rows.json"),
        read("Parquet", "rows.parquet"),
        read("Partitioned Parquet", "parts", peer=ordered("parts", "'parts/*/*.parquet'")),
        read("An Arrow stream", "rows.arrow", peer=copied("rows.arrow")),
        (Run("A dump as rows", as_rows, ("rows.rdb",)), copied("rows.rdb")),
    ]


def layouts() -> list[Cell]:
    def each(key: str, values: str) -> Run:
        return query(f"select {key}, {values} from 'rows.csv' order by hash({key})")

    def folded(keys: str, value: str) -> Run:
        return query(f"select {keys}, {value} from 'rows.csv' group by all")

    peers = {
        "SET s:{id} {name}": each("id", "name"),
        "SET s:{id} {name} NX EX {ttl}": each("id", "name"),
        "SET s:{id} {*|json}": ordered("rows.csv"),
        "HSET h:{id} {*} + EXPIRE h:{id} {ttl}": ordered("rows.csv"),
        "INCR c:{page}": folded("page", "count(*)"),
        "INCRBY c:{page} {points}": folded("page", "sum(points)"),
        "APPEND s:{page} {user}": folded("page", "string_agg(user, '')"),
        "SETBIT b:{page} {ttl|mod:4096} 1": each("page", "ttl % 4096"),
        "HSET h:{page} {user} {points}": each("page", "user, points"),
        "HSETNX h:{page} {user} {points}": each("page", "user, points"),
        "HINCRBY h:{page} {user} {points}": folded("page, user", "sum(points)"),
        "SADD s:{page} {user}": each("page", "user"),
        "PFADD u:{page} {user}": each("page", "user"),
        "ZADD z:{page} {points} {user}": each("page", "user, points"),
        "ZADD z:{page} GT {points} {user}": folded("page, user", "max(points)"),
        "ZINCRBY z {points} {user}": folded("user", "sum(points)"),
        "GEOADD g:{page} {lon} {lat} {id}": each("page", "lon, lat, id"),
        "RPUSH l:{page} {user}": each("page", "user"),
        "LPUSH l:{page} {user}": each("page", "user"),
        "XADD x:{page} {ms}-* user {user} points {points}": each("page", "ms, user, points"),
    }
    return [(Run(f"`{job}`", build(f"rows.csv {flags(job)}")), peer) for job, peer in peers.items()]


def outputs() -> list[Cell]:
    options = ["--format aof", "--format resp", "--format resp --replace", "--format restore", "--shards 6"]
    runs = [Run(f"`{option}`", build(f"{JOB} {option}")) for option in options]
    runs.append(Run("RESP on standard output", f"{RDBFORGE} build {JOB} --format resp -o - -q > out; sync out"))
    runs += [Run(f"`estimate {file}`", f"{RDBFORGE} estimate {JOB} {file} out") for file in ("--keys", "--html")]
    return [(run, ordered("rows.csv")) for run in runs]


def interfaces() -> list[Cell]:
    def python(name: str, kind: str) -> Cell:
        return Run(name, f"$PYTHON -m benchmark.matrix.python {kind}", ("rows.parquet",)), ordered("rows.parquet")

    return [
        (Run("Rust `Table`", "$FROM_LINES rows.csv 'HSET h:{id} {*}' out"), ordered("rows.csv")),
        python("Python, pyarrow", "pyarrow"),
        python("Python, pandas", "pandas"),
        (
            Run("S3 input", ON_S3 + build(f"s3://test/rows.parquet {LAYOUT}"), ("rows.parquet",), is_uploaded=True),
            ordered("rows.parquet"),
        ),
        (Run("S3 output", ON_S3 + build(f"{JOB} --force", "s3://test/out.rdb")), ordered("rows.csv")),
        python("Spark", "spark"),
    ]


AXES = {"command": commands, "input": inputs, "layout": layouts, "output": outputs, "interface": interfaces}
