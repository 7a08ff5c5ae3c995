"""The memory of each layout that `plan` offers for rows, on real servers."""

import json
import shlex
import time

from .bench import RDBFORGE, Bench, build
from .rows import ROWS, users
from .servers import ROOT, server
from .timing import comparison, table

SERVERS = ["redis-7.4.7", "redis-8.8.0", "valkey-9.1.0"]


def used_memory(bench: Bench, release: str, dump: str, config_lines: list[str]) -> int:
    settings = [word for line in config_lines for word in f"--{line}".split()]
    with server(bench.folder, "--dbfilename", dump, "--hz", "500", *settings, programs=ROOT / release / "bin") as live:
        # Some versions go on rehashing the keyspace after the load.
        readings = [int(live.info("used_memory"))]
        while len(readings) < 2 or readings[-1] < readings[-2]:
            time.sleep(0.5)
            readings.append(int(live.info("used_memory")))
        return readings[-1]


def packed_rows(bench: Bench) -> None:
    """bytes a row for each layout that `plan` offers for ten columns, and the time to build it"""
    path = shlex.quote(users(bench, "users.csv"))
    cells: dict[str, dict[str, str]] = {}
    builds: dict[str, str] = {}
    for release in SERVERS:
        target = release.rpartition(".")[0]
        plan = json.loads(bench.run(f"{RDBFORGE} plan {path} {ROWS} --target {target} --json").stdout)
        for offer in plan["candidates"] + plan["conditional"]:
            config_lines = offer.get("config_lines", [])
            name = offer["idea"].partition(" by ")[0] + (", with raised thresholds" if config_lines else "")
            (bench.folder / "redis.conf").write_text("".join(f"{line}\n" for line in config_lines))
            job = f"{path} -l {shlex.quote(offer['layout'][0])} --target {target}"
            bench.run("rm -rf out; " + build(f"{job} --server-config redis.conf"))
            used = used_memory(bench, release, "out", config_lines) - used_memory(bench, release, "none", config_lines)
            planned = offer["memory"][target]["bytes_per_record"]
            cells.setdefault(name, {})[release] = f"{used / plan['records']:.1f} ({planned:.1f})"
            if not config_lines:
                builds[name] = build(job)
    lines = [[name, *(found.get(release, "") for release in SERVERS)] for name, found in cells.items()]
    table("Bytes a row, measured (and as planned)", ["Layout", *SERVERS], lines)
    comparison("Building those layouts", bench.race(builds))
