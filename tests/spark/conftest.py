import os

import pytest

from benchmark.s3 import s3_server
from benchmark.servers import free_port
from sparkbench.job import two_executors


@pytest.fixture(scope="session")
def s3():
    with s3_server() as server:
        os.environ |= server.variables
        yield server


@pytest.fixture(scope="session")
def connect_port():
    return free_port()


@pytest.fixture(scope="session")
def spark(tmp_path_factory, s3, connect_port):
    """Its executors have the variables of `s3`, and it serves Spark Connect too."""
    # Jobs this small are over before the optimising compiler pays for itself.
    os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(connect_port),
        **{f"spark.executorEnv.{name}": value for name, value in s3.variables.items()},
    }
    with two_executors(tmp_path_factory.mktemp("spark"), *settings.items()) as session:
        yield session
