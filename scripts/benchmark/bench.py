"""What every section works with: a folder, sample files, and ways to run a command."""

import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from .servers import server
from .timing import Timing, race, run

PROGRAM = Path(os.environ.get("RDBFORGE_PROGRAM") or "target/release/rdbforge").resolve()
RDBFORGE = shlex.quote(str(PROGRAM))


@dataclass(frozen=True)
class Bench:
    folder: Path
    scale: float
    rounds: int
    rows: Path | None
    sizes: list[int]
    cells: list[str]
    seed: int
    dump: Path | None

    def records(self, millions: int) -> int:
        return round(millions * 1e6 * self.scale)

    def sample(self, kind: str, millions: int) -> str:
        """The name of a sample file, which is made on first use."""
        name = f"{kind}-{millions}.txt"
        if not (self.folder / name).exists():
            self.run(f"{RDBFORGE} sample {kind} --records {self.records(millions)} > {name}")
        return name

    def run(self, command: str) -> Timing:
        return run(command, self.folder)

    def race(self, commands: dict[str, str]) -> dict[str, Timing]:
        return race(commands, self.folder, self.rounds)

    def pipe(self, script: str, sample: str, *, save: bool) -> Timing:
        """Times a script piped into an empty server. The peak is the server's."""
        with server(self.folder / "live") as live:
            timing = self.run(f"{script} {sample} | {live.cli} --pipe" + f"; {live.cli} SAVE" * save)
            peak = int(live.info("used_memory_rss"))
        self.run("rm -r live")
        return replace(timing, peak_bytes=peak)

    def restored(self, name: str, dump: str, count: str, keys: int, entries: int) -> list[str]:
        """Restores a dump and checks its counts. Returns a row for RESTORED_HEADINGS."""
        path = self.folder / dump
        with server(path.parent, "--dbfilename", path.name) as live:
            memory, found = int(live.info("used_memory")), (int(live.ask("DBSIZE")), live.entries(count))
        if found != (keys, entries):
            raise SystemExit(f"{name}: {found} keys and entries were restored, not {(keys, entries)}")
        sizes = [f"{size / 1e6:,.0f}" for size in (path.stat().st_size, memory)]
        return [name, *(f"{number:,}" for number in found), *sizes, f"{live.seconds_to_serve:.1f}"]


RESTORED_HEADINGS = ["", "Keys", "Entries", "File, MB", "`used_memory`, MB", "Seconds until it serves"]


def build(job: str, output: str = "out") -> str:
    return f"{RDBFORGE} build {job} -o {output} --json"
