"""Servers that the tests start, each with a log file."""

import os
import random
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from harness.wait import wait_for

HOST = "127.0.0.1"

# These JVMs live for minutes, so quick starts matter more than peak speed.
JVM_FLAGS = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")

running: list["Process"] = []

# Below the ports that the kernel gives to outgoing connections, so none is taken before its server starts.
_ports = random.SystemRandom().sample(range(20_000, 32_000), 12_000)


def free_port() -> int:
    while True:
        port = _ports.pop()
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        return port


def free_addr() -> str:
    return f"{HOST}:{free_port()}"


def java(main: str, *args: str | Path, jars: Sequence[Path], heap: str = "512m", flags: Sequence[str] = ()) -> list:
    """The command that runs a class, or a .java file, with the jars in some folders."""
    classpath = os.pathsep.join(f"{folder}/*" for folder in jars)
    return ["java", *JVM_FLAGS, f"-Xmx{heap}", *flags, "-cp", classpath, main, *args]


def write_properties(file: Path, properties: Mapping[str, object]) -> Path:
    file.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    return file


class Process:
    """A server that can be started, stopped and started again. As a context manager it runs for the block."""

    def __init__(self, command: Sequence[object], log: Path, env: Mapping[str, str] | None = None, **popen: object):
        self.command = [str(part) for part in command]
        self.log = log
        # The developer's own TARN_ settings must not reach a Tarn under test.
        self._env = {name: value for name, value in os.environ.items() if not name.startswith("TARN_")} | dict(
            env or {}
        )
        self._options = popen
        self._child: subprocess.Popen | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        return self._child.pid

    def start(self) -> Self:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self._env, **self._options
            )
        running.append(self)
        return self

    def wait_until(
        self,
        what: str,
        ready: Callable[[], object],
        ignoring: type[Exception] = OSError,
        timeout: float = 240,
        every: float = 0.2,
    ) -> None:
        """Waits for a condition, and fails at once with the log if the process ends first."""

        def look() -> object:
            code = self._child.poll()
            assert code is None, f"{self.command[0]} ended with {code} before {what}"
            return ready()

        try:
            wait_for(what, look, ignoring=ignoring, timeout=timeout, every=every)
        except AssertionError as error:
            error.add_note(self.log_tail())
            raise

    def wait_for_port(self, port: int) -> None:
        self.wait_until(f"port {port} opened", lambda: socket.create_connection((HOST, port), 5).close() is None)

    def send(self, what: signal.Signals) -> None:
        self._child.send_signal(what)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Asks the process to end and returns its exit code."""
        self.send(how)
        return self.wait(60)

    def wait(self, timeout: float) -> int:
        """Waits for the process to end and returns its exit code."""
        try:
            return self._child.wait(timeout)
        finally:
            self.kill()

    def kill(self) -> None:
        """Sends SIGKILL."""
        if self in running:
            running.remove(self)
            self._child.kill()
            self._child.wait()

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def log_tail(self, lines: int = 25) -> str:
        return "\n".join(line[:400] for line in self.output().splitlines()[-lines:])
