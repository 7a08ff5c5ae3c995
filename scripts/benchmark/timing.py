"""Timing shell commands, and printing the result."""

import itertools
import os
import random
import statistics
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Timing:
    """One or more runs of a command."""

    runs: Sequence[float]
    peak_bytes: int
    """The largest resident size of any one process."""
    stdout: str

    @property
    def seconds(self) -> float:
        return statistics.median(self.runs)

    def cells(self) -> list[str]:
        spread = f" ({min(self.runs):.2f}-{max(self.runs):.2f})" if len(self.runs) > 1 else ""
        return [f"{self.seconds:.{3 if self.seconds < 0.1 else 2}f}{spread}", f"{self.peak_bytes / 2**20:,.0f}"]


TIMING_HEADINGS = ["Seconds", "Peak MiB"]


def run(command: str, folder: Path) -> Timing:
    """Runs a command once, and fails if any part of it does."""
    start = time.perf_counter()
    with subprocess.Popen(["bash", "-eo", "pipefail", "-c", command], cwd=folder, stdout=subprocess.PIPE) as shell:
        assert shell.stdout
        stdout = shell.stdout.read().decode(errors="replace")
        _, status, usage = os.wait4(shell.pid, 0)
        shell.returncode = os.waitstatus_to_exitcode(status)
    if shell.returncode:
        raise SystemExit(f"exit status {shell.returncode} from: {command}")
    return Timing([time.perf_counter() - start], usage.ru_maxrss * 1024, stdout)


def race(
    commands: Mapping[str, str], folder: Path, rounds: int, between: str = "rm -rf out; sync"
) -> dict[str, Timing]:
    """Runs the commands in turn, `rounds` times over, so that the machine's moods hit them all alike.

    The order changes, because in a virtual machine the pages that one command has just freed are cheap for the next.
    """
    order = random.Random(1)
    timings: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in order.sample(list(commands.items()), len(commands)):
            run(between, folder)
            timings[name].append(run(command, folder))
    return {name: combined(runs) for name, runs in timings.items()}


def combined(runs: Sequence[Timing]) -> Timing:
    return Timing([each.seconds for each in runs], max(each.peak_bytes for each in runs), runs[-1].stdout)


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in itertools.chain([headings, ["---"] + ["--:"] * (len(headings) - 1)], rows):
        print("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |", flush=True)


def comparison(title: str, timings: Mapping[str, Timing]) -> None:
    """A table in which every time is also a multiple of the first."""
    base = next(iter(timings.values())).seconds
    rows = [[name, *timing.cells(), f"{timing.seconds / base:.2f}"] for name, timing in timings.items()]
    table(title, ["", *TIMING_HEADINGS, "Ratio"], rows)
