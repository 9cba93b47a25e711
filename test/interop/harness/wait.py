"""Waiting on conditions."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

TIMEOUT = 120.0


def wait_for(
    what: str,
    look: Callable[[], T],
    until: Callable[[T], object] = bool,
    *,
    timeout: float = TIMEOUT,
    every: float = 0.2,
    ignoring: type[Exception] | tuple[type[Exception], ...] = (),
) -> T:
    """Returns the first result of look that satisfies until. A time-out shows the last one."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            last = look()
            if until(last):
                return last
        except ignoring as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:.0f} s for {what}; last saw {last!r:.2000}")
        time.sleep(every)
