import os

import pytest

from sparkbench.job import two_executors


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    # Jobs this small are over before the optimising compiler pays for itself.
    os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    with two_executors(tmp_path_factory.mktemp("spark")) as session:
        yield session
