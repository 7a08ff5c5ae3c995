"""S3 from Python, and over TLS as a hosted service has it."""

import asyncio
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress

import pyarrow as pa
import pytest

import rdbforge
from benchmark.s3 import s3_server


@contextmanager
def tls_before(port, folder):
    """The port of a relay whose certificate is `cert.pem` in `folder`."""
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    )
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run(["openssl", *request.split(), *extensions.split()], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")

    async def copy(source, sink):
        with suppress(OSError):
            while piece := await source.read(1 << 16):
                sink.write(piece)
        sink.close()

    async def relay(from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(from_client, to_server), copy(from_server, to_client))

    loop = asyncio.new_event_loop()
    listener = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0, ssl=context))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield listener.sockets[0].getsockname()[1]
    loop.call_soon_threadsafe(listener.close)


def test_a_table_goes_to_s3_over_tls_that_is_trusted(tmp_path, monkeypatch):
    users, layout = pa.table({"id": [1, 2]}), "SET {id} 1"
    with s3_server() as s3, tls_before(int(s3.variables["AWS_ENDPOINT_URL"].rsplit(":")[-1]), tmp_path) as port:
        secure = dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"], f"https://127.0.0.1:{port}")
        for name, value in (s3.variables | secure | {"AWS_MAX_ATTEMPTS": "1", "AWS_CA_BUNDLE": ""}).items():
            monkeypatch.setenv(name, value)
        with pytest.raises(rdbforge.Error, match=r"certificate.*\nhint: .*AWS_CA_BUNDLE"):
            rdbforge.build(users, layout, "s3://test/dump.rdb")

        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "cert.pem"))
        rdbforge.build(users, layout, "s3://test/dump.rdb")
        rdbforge.build(users, layout, tmp_path / "dump.rdb")
        assert s3.get("dump.rdb") == (tmp_path / "dump.rdb").read_bytes()
        assert rdbforge.estimate("s3://test/dump.rdb")["keys"] == 2
