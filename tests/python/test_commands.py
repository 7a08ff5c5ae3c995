"""The commands as functions: options, failures, cancelling and secrets."""

import json
import os
import signal
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pytest

import rdbforge
from benchmark.servers import server

USERS = pa.table({"id": [1, 2, 3], "name": ["Ann", "Bo", None], "age": [30, 17, 50]})
LAYOUT = "HSET user:{id} name {name?} age {age}"


def test_paths_and_options_reach_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("-a.csv").write_text("id,name\n1,Ann\n")
    Path("b.csv").write_text("id,name\n2,Bo\n")
    report = rdbforge.estimate(["-a.csv", Path("b.csv")], "SET {1} {2}", header=False, ttl=timedelta(days=2))
    arguments = ["estimate", "--json", "-l", "SET {1} {2}", "--no-header", "--ttl=2d", "--", "-a.csv", "b.csv"]
    assert report == json.loads(subprocess.check_output([rdbforge.binary(), *arguments]))
    assert report["records"] == 4

    Path("job.toml").write_text("inputs = 'b.csv'\nlayouts = 'SET {id} {name?}'\noutput = 'job.rdb'")
    assert rdbforge.build(job="job.toml")["keys"] == 1
    assert rdbforge.build(USERS, job="job.toml", force=True)["keys"] == 2
    assert rdbforge.estimate("job.rdb", match=["1", "3"])["keys"] == 1
    assert rdbforge.estimate(USERS, "SET {id} 1", where="age>=18", markdown="report.md")["filtered"] == 1
    assert Path("report.md").exists()


def test_plan_ranks_layouts_for_a_table():
    plan = rdbforge.plan(pa.table({"id": range(5000)}), "SET user:{id} 1", target="redis-7.4", false_positives=1e-9)
    assert plan["records"] == 5000 and not plan["candidates"][0]["given"]


def test_failures_are_raised_and_write_nothing(tmp_path):
    with pytest.raises(rdbforge.CheckFailed, match="budget") as failed:
        rdbforge.build(USERS, LAYOUT, tmp_path / "dump.rdb", budget=1)
    assert failed.value.report["keys"] == 3
    # The program stops long before all of this is sent.
    large = pa.table({"id": pa.array(range(2_000_000))})
    for data, layout, options, said in [
        (USERS, "SET {id} {name}", {}, "^data:3: "),
        (USERS, "SET {id} {mail}", {}, 'its columns are "id", "name", "age"'),
        (USERS, "SETT {id}", {}, "SETT"),
        (USERS, None, {}, "needs a layout"),
        (USERS, LAYOUT, {"delimiter": ";"}, "applies only to text"),
        (USERS, LAYOUT, {"url": "redis://:s3cr3t@127.0.0.1:1"}, "^url is not an option here"),
        (USERS.slice(0, 0), LAYOUT, {}, "no records"),
        (large, "SET {id} 1", {"no_such": 1}, "--no-such"),
    ]:
        with pytest.raises(rdbforge.Error, match=said):
            rdbforge.build(data, layout, tmp_path / "dump.rdb", **options)
    with pytest.raises(TypeError, match="not dict"):
        rdbforge.build({"id": [1]}, LAYOUT, tmp_path / "dump.rdb")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("failure", [ZeroDivisionError, EOFError, BrokenPipeError])
def test_nothing_is_published_if_the_producer_raises_half_way(tmp_path, failure):
    def batches():
        yield from USERS.to_batches()
        raise failure

    with pytest.raises(failure):
        rdbforge.build(pa.RecordBatchReader.from_batches(USERS.schema, batches()), LAYOUT, tmp_path / "dump.rdb")
    assert not list(tmp_path.iterdir())


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def test_ctrl_c_cancels_the_job(tmp_path):
    endless = """
import itertools, pyarrow as pa, rdbforge
batch = pa.record_batch({"id": range(100_000)})
batches = (print(flush=True) or batch for _ in itertools.count())
rdbforge.build(pa.RecordBatchReader.from_batches(batch.schema, batches), "INCR {id}", "dump.rdb")
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", endless], cwd=tmp_path, **pipes) as python:
        for _ in range(10):
            assert python.stdout.readline()
        (program,) = children(python.pid)
        # Only Python gets it, as in a notebook.
        python.send_signal(signal.SIGINT)
        assert python.communicate(timeout=60)[1].endswith(b"KeyboardInterrupt\n")
    assert not Path(f"/proc/{program}").exists() and not list(tmp_path.iterdir())


def test_load_and_verify_keep_the_password_off_the_command_line(tmp_path, monkeypatch):
    lines = []

    def watched():
        started = [Path(f"/proc/{pid}/cmdline").read_text() for pid in children(os.getpid())]
        lines.extend(line for line in started if "--input-format=arrow" in line)
        yield from USERS.to_batches()

    def users():
        return pa.RecordBatchReader.from_batches(USERS.schema, watched())

    with server(tmp_path) as redis:
        redis.ask("CONFIG", "SET", "requirepass", "s3cr3t,/")
        with pytest.raises(rdbforge.Error, match="wants a password"):
            rdbforge.load(USERS, LAYOUT, url=redis.url)
        assert rdbforge.load(users(), LAYOUT, url=redis.url, password="s3cr3t,/")["keys"] == 3
        url = redis.url.replace("//", "//:s3cr3t,%2F@")
        assert rdbforge.verify(users(), LAYOUT, url=url)["keys"] == 3
        assert len(lines) == 2 and not any("s3cr3t" in line for line in lines)

        monkeypatch.setenv("REDISCLI_AUTH", "s3cr3t,/")
        assert redis.ask("HGET", "user:2", "name") == "Bo"
        redis.ask("HSET", "user:2", "name", "Cy")
        with pytest.raises(rdbforge.CheckFailed):
            rdbforge.verify(USERS, LAYOUT, url=redis.url)
        synced = rdbforge.load(USERS, LAYOUT, redis.url, sync=True, match="user:*")
        assert (synced["changed"], synced["unchanged"]) == (1, 2)


def test_dumps_are_compared_and_exported(tmp_path):
    old, new, rows = (tmp_path / name for name in ("old.rdb", "new.rdb", "rows.jsonl"))
    rdbforge.build(USERS.slice(1), "SET {id} {age}", old)
    rdbforge.build(USERS, "SET {id} {age}", new)
    changes = rdbforge.diff(old, new)
    assert (changes["same"], changes["added"]) == (False, 1)
    assert rdbforge.diff(old, new, exclude="1")["same"]
    assert rdbforge.export(new, rows, match="2")["rows"] == 1
    assert json.loads(rows.read_text())["value"] == "17"
