"""Running the cells, and the tables of their times and growth."""

import itertools
import os
import shlex
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ..bench import PROGRAM, Bench
from ..s3 import S3, s3_server
from ..servers import server
from ..timing import TIMING_HEADINGS, Timing, combined, table
from .cells import AXES, ON_S3, Cell, Run
from .files import Files

ROOT = Path(__file__).parents[3].resolve()


def matrix(bench: Bench) -> None:
    """each command, input, layout, output and interface against a peer; see --sizes and --cells"""
    named = {f"{axis}: {ours.name}": (ours, peer) for axis, cells in AXES.items() for ours, peer in cells()}
    cells = {name: cell for name, cell in named.items() if is_chosen(name, bench.cells)}
    if not cells:
        raise SystemExit("--cells leaves none of these:\n" + "\n".join(named))
    sizes = sorted({max(1, round(size * bench.scale)) for size in bench.sizes})
    with ExitStack() as stack:
        s3 = stack.enter_context(s3_server()) if any(ON_S3 in ours.command for ours, _ in cells.values()) else None
        provide(bench, stack, s3)
        timings = [measure(bench, cells, size, s3) for size in sizes]
    for (small, before), (large, after) in itertools.pairwise(zip(sizes, timings, strict=True)):
        rows = [[name, *growth(before[name], after[name])] for name in cells if name in before and name in after]
        table(f"Growth from {small:,} to {large:,} records, which is {large / small:,.0f}", ["", "Time", "Peak"], rows)
    if failed := [name for name in cells if any(name not in each for each in timings)]:
        raise SystemExit("these cells failed: " + "; ".join(failed))


def is_chosen(name: str, parts: list[str]) -> bool:
    """Whether the name has one of the parts, if there are any, and none of those that start with `!`."""
    name = name.replace("`", "").lower()
    wanted = [part.lower() in name for part in parts if not part.startswith("!")]
    return any(wanted or [True]) and not any(part[1:].lower() in name for part in parts if part.startswith("!"))


def provide(bench: Bench, stack: ExitStack, s3: S3 | None) -> None:
    """Sets up what the commands use, and puts it in the environment."""
    live = stack.enter_context(server(bench.folder / "matrix-server"))
    # The package finds its program in the bin folder beside it, as after `pip install --target`.
    site = bench.folder / "site"
    (site / "bin").mkdir(parents=True)
    (site / "bin/rdbforge").symlink_to(PROGRAM)
    (site / "rdbforge").symlink_to(ROOT / "python/rdbforge")
    os.environ |= {
        "URL": live.url,
        "CLI": " ".join(shlex.split(live.cli)),
        "PYTHON": subprocess.check_output(ROOT / "scripts/venv", text=True).strip() + "/bin/python",
        "PYTHONPATH": f"{site}:{ROOT / 'scripts'}",
        "S3": s3.env if s3 else "",
        "FROM_LINES": str(PROGRAM.parent / "examples/from_lines"),
    }


def measure(bench: Bench, cells: dict[str, Cell], size: int, s3: S3 | None) -> dict[str, Timing]:
    """Prints a row for each cell as it ends. A peer is timed in turns with the first cell that needs it."""
    os.environ["RECORDS"] = str(size)
    bench.run("$CLI flushall")
    files, timings = Files(bench, size), dict[Run, Timing]()

    def row(name: str, ours: Run, peer: Run) -> list[str]:
        runs: dict[Run, list[Timing]] = {run: [] for run in (ours, peer) if run not in timings}
        try:
            for run in list(runs) * bench.rounds:
                for file in run.files:
                    files.make(file)
                    if s3 and run.is_uploaded:
                        s3.put(file, bench.folder / file)
                runs[run].append(time(bench, run))
        except SystemExit as failure:
            return [name, "failed", "", str(failure).partition(" from")[0], "", "", ""]
        finally:
            files.remove(but=Files.KEPT)
        timings.update({run: combined(each) for run, each in runs.items()})
        ratio = timings[ours].seconds / timings[peer].seconds
        return [name, *timings[ours].cells(), peer.name, *timings[peer].cells(), f"{ratio:.2f}"]

    headings = ["", *TIMING_HEADINGS, "Peer", *TIMING_HEADINGS, "Ratio"]
    table(f"{size:,} records, from --seed {bench.seed}", headings, (row(name, *cell) for name, cell in cells.items()))
    files.remove()
    return {name: timings[ours] for name, (ours, _) in cells.items() if ours in timings}


def time(bench: Bench, run: Run) -> Timing:
    """A command that prints `seconds: N` has timed itself."""
    bench.run(f"rm -rf out; {run.before}; sync")
    timing = bench.run(run.command)
    stated = timing.stdout.removeprefix("seconds: ")
    return timing if stated == timing.stdout else replace(timing, runs=[float(stated)])


def growth(before: Timing, after: Timing) -> list[str]:
    return [f"{after.seconds / before.seconds:,.1f}", f"{after.peak_bytes / before.peak_bytes:,.1f}"]
