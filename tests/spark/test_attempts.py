"""Plays Spark by hand, to do what a scheduler does only on a bad day."""

import json
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pytest

import rdbforge
from rdbforge._program import read_line, running
from rdbforge._tasks import BLOCK_HEADER
from sparkbench.job import check_same_shards, command

LAYOUT = "SET {id} 1"
IDS = range(100)


class Stages:
    def __init__(self, folder, spec):
        self.folder, self.spec, self.results, self.report = folder, spec, [], None

    def step(self, name, *arguments, stdin=b""):
        (self.folder / "spec").write_text(json.dumps(self.spec))
        with running("spark", name, "spec", *arguments, folder=self.folder) as program:
            program.stdin.write(stdin)
            program.stdin.close()
            output = program.stdout.read()
        return output

    def map(self, ids=IDS):
        """The stream for each reducer."""
        table, rows = pa.table({"id": ids}), self.folder / "rows"
        with pa.ipc.new_stream(rows, table.schema) as writer:
            writer.write_table(table)
        blocks, streams = self.step("map", ".", 0, 1, stdin=rows.read_bytes()), defaultdict(bytes)
        while blocks:
            reducer, length = BLOCK_HEADER.unpack_from(blocks)
            streams[reducer] += blocks[: BLOCK_HEADER.size + length]
            blocks = blocks[BLOCK_HEADER.size + length :]
        return streams

    def reduce(self, reducer, streams):
        return self.step("reduce", ".", reducer, 1, stdin=streams[reducer])


@contextmanager
def job(folder, *options):
    """Two shards, for which the `with` block supplies the reducers' results."""
    with running(
        "spark", "drive", "--json", "-l", LAYOUT, "--shards=2", "--reducers=2", f"--output={folder}/out", *options
    ) as driver:
        driver.stdin.write(b'["id"]\n')
        driver.stdin.flush()
        stages = Stages(folder, json.loads(read_line(driver.stdout))["spec"])
        yield stages
        driver.stdin.writelines([*stages.results, b"null\n"])
        driver.stdin.close()
        text = driver.stdout.read()
    stages.report = json.loads(text)


def test_extra_attempts_leave_no_trace_and_share_the_drivers_clock(tmp_path):
    with job(tmp_path, "--ttl=1d") as stages:
        first = stages.map()
        stages.reduce(0, first)
        time.sleep(0.01)
        stages.results = [stages.reduce(1, stages.map()), stages.reduce(0, first)]
    expiry = f"--expire-at={stages.report['output']['empty_after']}"
    command("build", tmp_path / "rows", "-l", LAYOUT, "--shards=2", expiry, "-o", tmp_path / "theirs")
    check_same_shards(stages.report, tmp_path / "out", tmp_path / "theirs")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "rows", "spec", "theirs"]
    assert len([path for path in (tmp_path / "out").rglob("*") if path.is_file()]) == 3


def test_parts_are_as_private_as_the_output_that_they_replace(tmp_path):
    (tmp_path / "out").mkdir(mode=0o700)
    with job(tmp_path, "--force") as stages:
        assert Path(stages.spec["work"]).stat().st_mode & 0o777 == 0o700
        stages.results = both(stages)
    assert stages.report["keys"] == len(IDS)


def different_rows(stages):
    return [stages.reduce(0, stages.map()), stages.reduce(1, stages.map(range(1, 101)))]


def lost_result(stages):
    return [stages.reduce(0, stages.map())]


def repeated_result(stages):
    return [stages.reduce(reducer, stages.map()) for reducer in (0, 1, 1)]


def repeated_stream(stages):
    return [stages.reduce(0, {0: 2 * stages.map()[0]})]


def both(stages):
    return [stages.reduce(reducer, stages.map()) for reducer in (0, 1)]


def part_on_another_machine(stages):
    results = both(stages)
    next(Path(stages.spec["work"]).iterdir()).unlink()
    return results


def cut_off_part(stages):
    results = both(stages)
    next(Path(stages.spec["work"]).iterdir()).write_bytes(b"REDIS")
    return results


def unshared_folder(stages):
    stages.spec["work"] += "-elsewhere"
    return both(stages)


def other_release(stages):
    stages.spec["release"] = "0.0.0"
    return both(stages)


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        (different_rows, "got different rows"),
        (lost_result, "1 of 2 reducers"),
        (repeated_result, "reducer 1 has two results"),
        (repeated_stream, "missing, repeated or damaged"),
        (part_on_another_machine, "the driver cannot read back"),
        (cut_off_part, "has 5 bytes"),
        (unshared_folder, "this executor cannot see"),
        (other_release, "another release"),
    ],
)
def test_a_mishap_fails_the_job_and_publishes_nothing(tmp_path, mishap, message):
    with pytest.raises(rdbforge.Error, match=message), job(tmp_path) as stages:
        stages.results = mishap(stages)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rows", "spec"]
