"""A real Postgres server, and Debezium capturing it in Kafka Connect."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg.rows import dict_row

from harness import tools
from harness.kafka import QUIET
from harness.process import HOST, Process, free_addr, free_port, java, write_properties

CONNECT = "4.1.2"
DEBEZIUM = "io.debezium:debezium-connector-postgres:3.7.1.Final"


@contextmanager
def run_postgres(log: Path) -> Iterator[psycopg.Connection]:
    """Runs the machine's Postgres on a new database, with logical decoding on."""
    assert shutil.which("pg_config"), "install PostgreSQL's server, and put its pg_config on the PATH"
    programs = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
    user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as data:  # pytest's folders are closed to other users
        if user:
            shutil.chown(data, user)
        initdb = [programs / "initdb", "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run(initdb, user=user, cwd=data, check=True, stdout=subprocess.DEVNULL)
        command = [programs / "postgres", "-D", data, "-h", HOST, "-p", port, "-k", data, "-F", "--wal_level=logical"]
        address = f"host={HOST} port={port} user=postgres"
        with Process(command, log, user=user, cwd=data) as server:
            try:
                server.wait_until("it was ready", lambda: psycopg.connect(address).close() is None, psycopg.Error)
                with psycopg.connect(address, autocommit=True, row_factory=dict_row) as db:
                    yield db
            finally:
                server.stop(signal.SIGQUIT)  # unlike SIGKILL, this ends its children too


def debezium(folder: Path, brokers: str, db: psycopg.Connection, settings: Mapping[str, object]) -> Process:
    """Kafka Connect with one connector, for the caller to start."""
    jars = tools.jars(
        f"org.apache.kafka:connect-runtime:{CONNECT}",
        f"org.apache.kafka:connect-json:{CONNECT}",
        "org.slf4j:slf4j-simple:1.7.36",
    )
    worker = {
        "bootstrap.servers": brokers,
        "listeners": f"http://{free_addr()}",
        "key.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter.replace.null.with.default": "false",
        "offset.storage.file.filename": folder / "connect.offsets",
        "plugin.discovery": "service_load",
    }
    connector = {
        "name": "postgres",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "database.hostname": HOST,
        "database.port": db.info.port,
        "database.user": "postgres",
        "database.dbname": "postgres",
        "skipped.operations": "none",
    } | dict(settings)
    command = java(
        "org.apache.kafka.connect.cli.ConnectStandalone",
        write_properties(folder / "connect.properties", worker),
        write_properties(folder / "connector.properties", connector),
        jars=[jars, tools.jars(DEBEZIUM)],
        flags=QUIET,
    )
    return Process(command, folder / "connect.log")
