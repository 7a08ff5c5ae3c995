"""An S3 server on loopback that lives as long as a `with` block."""

import json
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote


@dataclass(frozen=True)
class S3:
    """Its one bucket is `test`."""

    variables: dict[str, str]
    """Every client must have these, or it would look for a server and for credentials elsewhere."""

    @property
    def env(self) -> str:
        """The start of a shell command that runs a program with the variables."""
        return shlex.join(["env", *(f"{name}={value}" for name, value in self.variables.items())])

    def _connection(self) -> HTTPConnection:
        return HTTPConnection(self.variables["AWS_ENDPOINT_URL"].removeprefix("http://"), blocksize=1 << 20)

    def put(self, key: str, file: Path) -> str:
        """Returns the object's URL."""
        connection = self._connection()
        headers = {"Content-Length": str(file.stat().st_size), "Content-Type": "application/octet-stream"}
        with file.open("rb") as body:
            connection.request("PUT", f"/test/{quote(key)}", body, headers)
        assert connection.getresponse().status == 200, key
        return f"s3://test/{key}"

    def get(self, key: str = "") -> bytes:
        """An object, or without a key the bucket's listing."""
        connection = self._connection()
        connection.request("GET", f"/test/{quote(key)}")
        reply = connection.getresponse()
        assert reply.status == 200, key
        return reply.read()


@contextmanager
def s3_server() -> Iterator[S3]:
    script = Path(__file__).parent.parent / "s3-server"
    with subprocess.Popen([script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield S3(json.loads(process.stdout.readline()))
