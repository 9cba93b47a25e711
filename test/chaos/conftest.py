"""Borrows the interop suite's servers."""

import os
import signal
from collections.abc import Iterator

import pytest

from harness.kafka import Kafka, run_kafka
from harness.process import free_addr
from harness.tarn import standalone

pytest_plugins = ["fixtures.object_stores"]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--seeds", default="1,2,3,4", help="one run for each, separated by commas")
    parser.addoption("--faults", default=54, type=int, help="how many to inject in each run")
    parser.addoption("--embedded-kafka", action="store_true", help="use the broker of tarn dev, which needs no JVM")


def pytest_configure() -> None:
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    # Fixtures then stop their servers on SIGTERM, as they do on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", [int(seed) for seed in metafunc.config.getoption("seeds").split(",")])


@pytest.fixture
def kafka(tmp_path_factory: pytest.TempPathFactory, pytestconfig: pytest.Config) -> Iterator[Kafka]:
    folder = tmp_path_factory.mktemp("kafka")
    if pytestconfig.getoption("embedded_kafka"):
        addr = free_addr()
        with standalone(folder, f"--kafka-addr={addr}") as broker:
            yield Kafka(addr, [broker])
    else:
        with run_kafka(folder) as cluster:
            yield cluster
