"""Servers on loopback that live as long as a `with` block."""

import os
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(os.environ["RDBFORGE_SERVERS"])
BIN = next(path for path in (ROOT / "redis-8.8.0", ROOT / "system") if path.exists()) / "bin"


@dataclass(frozen=True)
class Server:
    port: int
    seconds_to_serve: float

    @property
    def cli(self) -> str:
        return f"{shlex.quote(str(BIN / 'redis-cli'))} -p {self.port}"

    @property
    def url(self) -> str:
        return f"redis://127.0.0.1:{self.port}"

    @property
    def target(self) -> str:
        return "redis-" + self.info("redis_version").rsplit(".", 1)[0]

    def ask(self, *words: str) -> str:
        command = [str(BIN / "redis-cli"), "-p", str(self.port), *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def info(self, field: str) -> str:
        return dict(line.split(":", 1) for line in self.ask("INFO").splitlines() if ":" in line)[field]

    def entries(self, count: str) -> int:
        """The sum over all keys of the command `count`, such as HLEN."""
        script = """
            local cursor, total = '0', 0
            repeat
                local page = redis.call('SCAN', cursor, 'COUNT', 10000)
                cursor = page[1]
                for _, key in ipairs(page[2]) do total = total + redis.call(ARGV[1], key) end
            until cursor == '0'
            return total"""
        return int(self.ask("EVAL", script, "0", count))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def server(folder: Path, *settings: str, programs: Path = BIN) -> Iterator[Server]:
    """A server that has restored what `folder` holds."""
    folder.mkdir(exist_ok=True)
    port, start = free_port(), time.perf_counter()
    command = [str(programs / "redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", "", *settings]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, cwd=folder, stdout=log) as process:
        try:
            while "Ready to accept" not in (text := Path(log.name).read_text()):
                if process.poll() is not None:
                    raise SystemExit(f"the server did not start:\n{text}")
                time.sleep(0.02)
            yield Server(port, time.perf_counter() - start)
        finally:
            process.kill()


@contextmanager
def cluster(folder: Path, masters: int) -> Iterator[list[Server]]:
    with ExitStack() as stack:
        settings = ["--cluster-enabled", "yes", "--cluster-port"]
        nodes = [stack.enter_context(server(folder / f"node-{n}", *settings, str(free_port()))) for n in range(masters)]
        nodes[0].ask("--cluster", "create", *(f"127.0.0.1:{node.port}" for node in nodes), "--cluster-yes")
        while any("cluster_state:ok" not in node.ask("CLUSTER", "INFO") for node in nodes):
            time.sleep(0.1)
        yield nodes
