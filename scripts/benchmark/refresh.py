"""`load`, `verify` and `load --sync`, against building `RESTORE` commands and piping them."""

import shlex

from .bench import RDBFORGE, Bench, build
from .rows import ROWS, users
from .servers import Server, server
from .since import two_days
from .timing import Timing, combined, comparison

PIPED = "`build --format restore`, then `redis-cli --pipe`"


def side_by_side(bench: Bench, live: Server, job: str, before_sync: str | None) -> dict[str, Timing]:
    """Each round starts from an empty server. `before_sync` is the job of the day before."""
    steps = {
        PIPED: ("", f"{build(f'{job} --format restore --target {live.target}')}; {live.cli} --pipe < out"),
        "`load`": ("", f"{RDBFORGE} load {job} --url {live.url}"),
        "`verify`": (job, f"{RDBFORGE} verify {job} --url {live.url}"),
    }
    if before_sync:
        steps["`load --sync`"] = (before_sync, f"{RDBFORGE} load {job} --sync --match '*' --url {live.url}")
    runs: dict[str, list[Timing]] = {name: [] for name in steps}
    for _ in range(bench.rounds):
        for name, (held, command) in steps.items():
            # `verify` checks what `load` has just sent.
            if held != job:
                bench.run(f"rm -f out; {live.cli} FLUSHALL SYNC; sync")
                if held:
                    bench.run(f"{RDBFORGE} load {held} --url {live.url}")
            runs[name].append(bench.run(command))
        bench.run(f"{RDBFORGE} verify {job} --match '*' --sample 1000 --url {live.url}")
    return {name: combined(timings) for name, timings in runs.items()}


def refresh(bench: Bench) -> None:
    """`load`, `verify` and `load --sync` against `build --format restore` and `redis-cli --pipe`"""
    with server(bench.folder / "live") as live:
        rows = f"{shlex.quote(users(bench, 'users.csv'))} {ROWS}"
        comparison("Rows as hashes", side_by_side(bench, live, rows, None))
        yesterday, today = two_days(bench)
        timings = side_by_side(bench, live, today, yesterday)
    comparison(f"Daily set, {bench.records(27):,} records, planned layout", timings)
    bench.run("rm -rf live out today.txt")
