"""Measures a process through Linux's /proc."""

import os
import re
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np


@dataclass
class Run:
    """What one program used for one topic. The records and the seconds cover the same stretch."""

    records: int
    cpu_seconds: float
    seconds: float
    cores_busy: float
    peak_bytes: int
    stored_bytes: int | None = None


class Meter:
    """Samples a process's CPU time while its block runs."""

    def __init__(self, pid: int):
        self._proc = Path(f"/proc/{pid}")
        self._times: list[float] = []
        self._cpu: list[float] = []
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._keep_sampling)

    def __enter__(self) -> Self:
        self._sample()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _keep_sampling(self) -> None:
        while not self._stop.wait(0.05):
            self._sample()

    def _sample(self) -> None:
        user, system = (self._proc / "stat").read_text().rpartition(")")[2].split()[11:13]
        self._times.append(time.time())
        self._cpu.append((int(user) + int(system)) / os.sysconf("SC_CLK_TCK"))

    def whole_run(self, records: int) -> Run:
        self._sample()
        return self.stretch(records, self._times[0], self._times[-1])

    def stretch(self, records: int, start: float, end: float) -> Run:
        """Call after the block, while the process lives."""
        first, last = np.interp([start, end], self._times, self._cpu)
        # The middle of the work, which leaves out the idle wait for the last commit.
        busy_from, busy_to = np.interp(first + (last - first) * np.array([0.1, 0.9]), self._cpu, self._times)
        peak = int(re.search(r"VmHWM:\s*(\d+)", (self._proc / "status").read_text())[1]) << 10
        return Run(records, last - first, end - start, 0.8 * (last - first) / (busy_to - busy_from), peak)
