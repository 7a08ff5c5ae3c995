"""What a patch of the daily set costs, against loading all of it again."""

import time

from .bench import RDBFORGE, Bench, build
from .servers import server
from .timing import comparison, table

# In the layout that `plan` recommends for the daily set.
IDS_PER_BUCKET = 59


def two_days(bench: Bench) -> tuple[str, str]:
    """The jobs of yesterday and of today, whose input is today.txt."""
    records = bench.records(27)
    layout = f"-l 'SADD users:2031-03-17:#{{1|unhex|last:6|uint|mod:{records // IDS_PER_BUCKET}}} {{1|unhex|drop:2}}'"
    # A longer sample starts with the shorter one.
    bench.run(f"{RDBFORGE} sample md5 --records {records + records // 100} | tail -n +{records // 200 + 1} > today.txt")
    return f"{bench.sample('md5', 27)} {layout}", f"today.txt {layout}"


def since(bench: Bench) -> None:
    """the daily set with 1% added and 0.5% removed: the bytes that a replica gets from `--since` and `--sync`"""
    yesterday, job = two_days(bench)
    bench.run(build(yesterday, "yesterday.rdb"))
    patch = f"{job} --since yesterday.rdb --format resp"
    timings = bench.race({"`build`": build(job), "`build --since`": build(patch)})
    comparison(f"Daily set, {bench.records(27):,} records, planned layout", timings)

    # A master's offset counts the bytes of its replication stream, once it has a replica.
    with (
        server(bench.folder / "master", "--repl-diskless-sync", "no", "--enable-debug-command", "local") as master,
        server(bench.folder / "replica", "--replicaof", "127.0.0.1", str(master.port)),
    ):
        while "state=online" not in master.ask("INFO", "replication"):
            time.sleep(0.1)

        def replicated(command: str) -> int:
            before = int(master.info("master_repl_offset"))
            bench.run(command)
            return int(master.info("master_repl_offset")) - before

        sent = {"`load` into an empty server": replicated(f"{RDBFORGE} load {job} --url {master.url}")}
        expected = master.ask("DEBUG", "DIGEST")
        for name, command in {
            "`build --since`, piped": f"{RDBFORGE} build {patch} -o - -q | {master.cli} --pipe",
            "`load --since`": f"{RDBFORGE} load {job} --since yesterday.rdb --url {master.url}",
            "`load --sync`": f"{RDBFORGE} load {job} --sync --match 'users:*' --url {master.url}",
        }.items():
            master.ask("FLUSHALL")
            bench.run(f"{RDBFORGE} load {yesterday} --url {master.url}")
            sent[name] = replicated(command)
            if master.ask("DEBUG", "DIGEST") != expected:
                raise SystemExit(f"{name} did not give the data of a full load")
    full = next(iter(sent.values()))
    rows = [[name, f"{size / 1e6:,.2f}", f"{size / full:.1%}"] for name, size in sent.items()]
    table("What reaches a replica", ["", "MB", "Share"], rows)
    bench.run("rm -r master replica today.txt yesterday.rdb")
