"""What is measured. Every output is synced unless a title says otherwise."""

import json
import tempfile
from collections.abc import Callable

from .bench import RDBFORGE, RESTORED_HEADINGS, Bench, build
from .commands import commands, counting
from .dumps import dumps
from .matrix.section import matrix
from .packed_rows import packed_rows
from .refresh import refresh
from .rows import escapes, rows
from .servers import BIN, cluster, server
from .since import since
from .timing import TIMING_HEADINGS, comparison, race, table

BUCKETS = "-l 'HSET {1}{2|unhex|first:3} {2|unhex|skip:3} 1'"
PLANNED = "-l 'SADD {1}#{2|unhex|last:6|uint|mod:1900544} {2|unhex|drop:2}'"
DAILY = "-l 'SADD users:2031-03-17:{1|lower|last:3} {1|lower}' --ttl 2d"

# The scripts that rdbforge replaces, written for speed: no parsing, no checks, and one EXPIRE for each key.
BUCKETS_SCRIPT = r"""perl -ne '$d = pack "H32", substr $_, 7, 32;
    print "*4\r\n\$4\r\nHSET\r\n\$9\r\n", substr($_, 0, 6), substr($d, 0, 3), "\r\n\$13\r\n", substr($d, 3),
        "\r\n\$1\r\n1\r\n"'"""
DAILY_SCRIPT = r"""perl -ne '$d = lc substr $_, 0, 32; $k = "\$20\r\nusers:2031-03-17:" . substr($d, 29) . "\r\n";
    print "*3\r\n\$4\r\nSADD\r\n$k\$32\r\n$d\r\n";
    print "*3\r\n\$6\r\nEXPIRE\r\n$k\$6\r\n172800\r\n" unless $seen{$k}++'"""
PIPELINE = "Perl, `redis-cli --pipe` and SAVE"


def buckets(bench: Bench) -> None:
    """the bucket job against `estimate`, `cp`, and the layout that `plan` recommends"""
    for millions in (10, 100):
        sample = bench.sample("appid-md5", millions)
        commands = {
            "`build`": build(f"{sample} {BUCKETS}"),
            "`build` in the planned layout": build(f"{sample} {PLANNED}"),
            "`estimate`": f"{RDBFORGE} estimate {sample} {BUCKETS}",
            "`cp` of the input": f"cp {sample} out; sync out",
        }
        comparison(f"Bucket job, {bench.records(millions):,} records", bench.race(commands))


def scripts(bench: Bench) -> None:
    """both jobs against a script piped into a server, and GNU sort"""
    for title, kind, millions, layout, script in [
        ("Bucket job", "appid-md5", 10, BUCKETS, BUCKETS_SCRIPT),
        ("Bucket job", "appid-md5", 100, BUCKETS, BUCKETS_SCRIPT),
        ("Daily set", "md5", 27, DAILY, DAILY_SCRIPT),
    ]:
        sample = bench.sample(kind, millions)
        timings = bench.race({"`build`": build(f"{sample} {layout}")})
        timings["GNU `sort` of the input"] = bench.run(f"LC_ALL=C sort -S 6G -T . {sample} -o out; sync out")
        timings[PIPELINE] = bench.pipe(script, sample, save=True)
        comparison(f"{title}, {bench.records(millions):,} records", timings)


def restore(bench: Bench) -> None:
    """both dumps restored, with their counts checked"""
    lines = []
    for name, kind, millions, layout, count in [
        ("Bucket job", "appid-md5", 100, BUCKETS, "HLEN"),
        ("Daily set", "md5", 27, DAILY, "SCARD"),
    ]:
        report = json.loads(bench.run("rm -rf out; " + build(f"{bench.sample(kind, millions)} {layout}")).stdout)
        lines.append(bench.restored(name, "out", count, report["keys"], bench.records(millions)))
    table(f"Restored by {BIN.parent.name}", RESTORED_HEADINGS, lines)


def live(bench: Bench) -> None:
    """the daily set through `load` and `verify`"""
    sample = bench.sample("md5", 27)
    with server(bench.folder / "single") as single:
        timings = {"`load`, one server": bench.run(f"{RDBFORGE} load {sample} {DAILY} --url {single.url}")}
    timings["Perl and `redis-cli --pipe`, one server"] = bench.pipe(DAILY_SCRIPT, sample, save=False)
    with cluster(bench.folder, 3) as nodes:
        for command in ("load", "verify"):
            job = f"{sample} {DAILY} --url {nodes[0].url}"
            timings[f"`{command}`, three masters"] = bench.run(f"{RDBFORGE} {command} {job}")
    comparison(f"Daily set into running servers, {bench.records(27):,} records", timings)


def threads(bench: Bench) -> None:
    """two threads against one"""
    job = f"{bench.sample('appid-md5', 100)} {BUCKETS}"
    with tempfile.TemporaryDirectory(dir="/dev/shm") as ram:
        commands = {f"`--threads {count}`": build(f"{job} --threads {count}", f"{ram}/out") for count in (2, 1)}
        timings = race(commands, bench.folder, bench.rounds, f"rm -f {ram}/out")
    comparison(f"Bucket job, {bench.records(100):,} records, written to RAM so that there is no sync", timings)


def cap(bench: Bench) -> None:
    """the bucket job under a memory cap"""
    job = f"{bench.sample('appid-md5', 100)} {BUCKETS}"
    capped = {f"`--memory {size}`": build(f"{job} --memory {size}") for size in ("512MiB", "64MiB")}
    comparison(f"Bucket job, {bench.records(100):,} records", bench.race({"No cap": build(job), **capped}))


def skew(bench: Bench) -> None:
    """skewed input against uniform input, with and without a cap"""
    sample = bench.sample("md5", 50)
    bench.run(f"LC_ALL=C sort -S 4G -T . {sample} -o sorted.txt")
    bench.run(f"head -n {bench.records(50)} <(yes $(head -n 1 {sample})) > same.txt")
    uniform = "-l 'SADD users:{1|first:5} {1}'"
    jobs = {
        "Uniform, a million sets": f"{sample} {uniform}",
        "16 sets": f"{sample} -l 'SADD users:0000{{1|first:1}} {{1}}'",
        "One set": f"{sample} -l 'SADD users:00000 {{1}}'",
        "One hash tag": f"{sample} -l 'SADD {{{{usr}}}}:{{1|first:5}} {{1}}'",
        "Sorted input": f"sorted.txt {uniform}",
        "All duplicates": f"same.txt {uniform}",
    }
    for title, option in [("no cap", ""), ("`--memory 512MiB`", "--memory 512MiB")]:
        timings = bench.race({name: build(f"{job} {option}") for name, job in jobs.items()})
        comparison(f"{bench.records(50):,} MD5s in sets, {title}", timings)
    bench.run("rm sorted.txt same.txt")


def formats(bench: Bench) -> None:
    """the bucket job from CSV and gzip"""
    sample = bench.sample("appid-md5", 10)
    bench.run(f"tr ' ' , < {sample} > ids.csv; gzip < {sample} > ids.gz")
    inputs = {"Text": sample, "CSV": "ids.csv", "gzip": "ids.gz"}
    commands = {name: build(f"{path} {BUCKETS}") for name, path in inputs.items()}
    timings = bench.race({**commands, "`gzip -dc` alone": "gzip -dc ids.gz > /dev/null"})
    comparison(f"Bucket job, {bench.records(10):,} records", timings)


def plan(bench: Bench) -> None:
    """`plan` against `estimate`"""
    job = f"{bench.sample('appid-md5', 100)} -l 'SET {{1}}{{2}} 1'"
    timings = bench.race({f"`{command}`": f"{RDBFORGE} {command} {job}" for command in ("estimate", "plan")})
    comparison(f"Flat keys, {bench.records(100):,} records", timings)


def billion(bench: Bench) -> None:
    """a billion records from a pipe into ten shards"""
    bench.run("rm -rf out ./*.txt ids.*")
    lines = []
    for millions, memory in [(100, "410MiB"), (1000, "4GiB")]:
        records = bench.records(millions)
        bench.run("rm -rf out; sync")
        job = f"- {BUCKETS} --shards 10 --memory {memory}"
        timing = bench.run(f"{RDBFORGE} sample appid-md5 --records {records} | {build(job)}")
        lines.append([f"{records:,} under {memory}", *timing.cells(), f"{timing.seconds / records * 1e9:.0f}"])
    table("`sample` piped into `build --shards 10`", ["Records", *TIMING_HEADINGS, "ns a record"], lines)
    shard = json.loads(timing.stdout)["shards"][0]
    row = bench.restored("Shard 0", f"out/{shard['path']}", "HLEN", shard["keys"], shard["entries"])
    table(f"Restored by {BIN.parent.name}", RESTORED_HEADINGS, [row])


SECTIONS: dict[str, Callable[[Bench], None]] = {
    section.__name__: section
    for section in (
        *(buckets, rows, packed_rows, escapes, commands, counting, dumps),
        *(threads, cap, skew, formats, plan, restore, live, refresh, since, scripts, matrix, billion),
    )
}
