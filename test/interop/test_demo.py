"""`make run`, as a new user meets it."""

import os
import re
import subprocess
from contextlib import contextmanager
from importlib.resources import files

import duckdb
import pytest
import requests

from harness.api import SCOPE, TABLES, Api
from harness.process import Process, free_addr
from harness.readers import duckdb_extensions, read_iceberg
from harness.tools import ROOT
from harness.wait import wait_for

pytestmark = pytest.mark.quick

TOPIC = "demo_orders"


@pytest.fixture
def shell_env(tmp_path):
    """A user's shell with DuckDB's command line, and its extensions already downloaded."""
    db = duckdb.connect(config={"extension_directory": str(tmp_path / ".duckdb" / "extensions")})
    for extension in duckdb_extensions():
        db.install_extension(extension)
    (tmp_path / ".duckdbrc").write_text("SET autoinstall_known_extensions = false;\n.mode csv\n")
    return {"HOME": str(tmp_path), "PATH": f"{files('duckdb_cli')}{os.pathsep}{os.environ['PATH']}"}


@contextmanager
def make_run(settings, log):
    """Gives the line that queries the table."""
    make = Process(["make", "run", "ARGS="], log, settings, cwd=ROOT).start()
    try:
        make.wait_until("it printed a query", lambda: "duckdb -c" in make.output())
        make.wait_until("it was ready", lambda: requests.get(f"http://{settings['TARN_HTTP_ADDR']}/readyz").ok)
        yield re.search(r"duckdb -c.*", make.output())[0]
    finally:
        make.stop()  # make passes SIGTERM on and waits


def wait_for_orders(tarn, count):
    wait_for(f"{count} orders", lambda: int(tarn.progress(TOPIC).get("rows", 0)) >= count)


def test_printed_query_works_and_all_survives_a_restart(tmp_path, shell_env):
    settings = {f"TARN_{name}_ADDR": free_addr() for name in ("HTTP", "KAFKA", "REGISTRY", "NATS", "GATEWAY")}
    settings["TARN_DATA_DIR"] = str(tmp_path / "data")

    with make_run(settings, tmp_path / "first.log") as query:
        tarn = Api(f"http://{settings['TARN_HTTP_ADDR']}", re.search(r"TOKEN '(.*?)'", query)[1])
        wait_for("the demo's table", lambda: tarn.get(TABLES, params=SCOPE)["data"])
        wait_for_orders(tarn, 100)
        answer = subprocess.run(query, shell=True, env=shell_env, capture_output=True, text=True)
        assert answer.returncode == 0, answer.stderr
        header, *countries = answer.stdout.splitlines()
        assert header == "country,orders,revenue"
        assert sum(int(line.split(",")[1]) for line in countries) >= 100
        before = set(read_iceberg(tarn, TOPIC)["order_id"].to_pylist())

    with make_run(settings, tmp_path / "second.log") as same_query:
        assert same_query == query
        wait_for_orders(tarn, len(before) + 100)
        after = read_iceberg(tarn, TOPIC).to_pylist()

    assert before < {row["order_id"] for row in after}
    for partition in range(3):
        offsets = sorted(row["$$offset"] for row in after if row["$$partition"] == partition)
        assert offsets == list(range(len(offsets)))
