"""Tarn's own programs, from bin/."""

import functools
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import requests

from harness.api import Api
from harness.process import Process, free_addr
from harness.tools import ROOT

BIN = ROOT / "bin"
ADMIN_KEY = "interop:interop-admin-secret-0123456789abcdef"
SECRET_KEY = "interop-secret-key-0123456789abcdef"


class Service(Process):
    """One of Tarn's programs. start returns once it is ready."""

    def __init__(self, command: list[object], log: Path, env: Mapping[str, str] | None = None):
        addr = free_addr()
        self.url = f"http://{addr}"
        super().__init__([*command, f"--http-addr={addr}"], log, env)

    def start(self) -> Self:
        super().start()
        try:
            self.wait_until("it was ready", lambda: requests.get(f"{self.url}/readyz", timeout=30).ok)
        except BaseException:
            self.kill()
            raise
        return self


class Dev(Api):
    """`tarn dev` on free ports. With no brokers it uses its embedded Kafka."""

    def __init__(self, folder: Path, *flags: str, brokers: str | None = None, env: Mapping[str, str] | None = None):
        registry_addr, nats_addr = free_addr(), free_addr()
        self.data_dir = folder / "data"
        self.brokers = brokers or free_addr()
        self.registry_url = f"http://{registry_addr}"
        self.nats_url = f"nats://{nats_addr}"
        self.gateway_addr = free_addr()
        settings = {
            "TARN_DATA_DIR": str(self.data_dir),
            "TARN_ADMIN_KEY": ADMIN_KEY,
            "TARN_KAFKA_BROKERS" if brokers else "TARN_KAFKA_ADDR": self.brokers,
            "TARN_REGISTRY_ADDR": registry_addr,
            "TARN_NATS_ADDR": nats_addr,
            "TARN_GATEWAY_ADDR": self.gateway_addr,
        }
        self.process = Service([BIN / "tarn", "dev", *flags], folder / "tarn.log", settings | dict(env or {}))
        super().__init__(self.process.url, ADMIN_KEY)


class Deployment(Api):
    """Separate processes around one NATS server and one schema registry. Nothing is started yet."""

    def __init__(self, folder: Path, brokers: str):
        registry_addr, nats_addr = free_addr(), free_addr()
        self.folder = folder
        self.brokers = brokers
        self.registry_url = f"http://{registry_addr}"
        self.nats_url = f"nats://{nats_addr}"
        self.services: list[Service] = []
        self.servers = standalone(folder, f"--nats-addr={nats_addr}", f"--registry-addr={registry_addr}")
        self.api = self.service("api", f"--admin-key={ADMIN_KEY}")
        super().__init__(self.api.url, ADMIN_KEY)

    def service(self, program: str | Path, *flags: str, env: Mapping[str, str] | None = None) -> Service:
        """A copy of api, worker or gateway, for the caller to start."""
        settings = {
            "TARN_NATS_URL": self.nats_url,
            "TARN_KAFKA_BROKERS": self.brokers,
            "TARN_REGISTRY_URL": self.registry_url,
            "TARN_WAREHOUSE": str(self.folder / "warehouse"),
            "TARN_SECRET_KEY": SECRET_KEY,
            "TARN_COMMIT_INTERVAL": "1s",
        }
        log = self.folder / f"{Path(program).name}-{len(self.services)}.log"
        self.services.append(Service([BIN / program, *flags], log, settings | dict(env or {})))
        return self.services[-1]


def standalone(folder: Path, *flags: str) -> Service:
    """Tarn's embedded servers in a process of their own."""
    return Service([go_program("./test/interop/standalone"), f"--data-dir={folder}", *flags], folder / "standalone.log")


@functools.cache
def go_program(package: str) -> Path:
    """Builds a Go program that only the tests use."""
    file = BIN / "interop" / Path(package).name
    subprocess.run(["go", "build", "-o", file, package], cwd=ROOT, check=True)
    return file
