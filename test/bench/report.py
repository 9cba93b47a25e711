"""Prints medians and ratios as Markdown."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from statistics import median

from meter import Run
from workloads import Topic

Figure = Callable[[Topic, Run], float | None]

# Each figure has a label and a format. Times are for the whole topic, at the rate that was measured.
FIGURES: list[tuple[str, str, Figure]] = [
    ("Records per CPU-second", ",.0f", lambda _, run: run.records / run.cpu_seconds),
    ("MB per CPU-second", ".1f", lambda t, run: t.totals["bytes"] / t.records * run.records / run.cpu_seconds / 1e6),
    ("CPU time, s", ".1f", lambda topic, run: run.cpu_seconds * topic.records / run.records),
    ("Wall time, s", ".1f", lambda topic, run: run.seconds * topic.records / run.records),
    ("Cores busy", ".2f", lambda _, run: run.cores_busy),
    ("Peak memory, MB", ",.0f", lambda _, run: run.peak_bytes / 1e6),
    ("Bytes stored per row", ".1f", lambda topic, run: run.stored_bytes and run.stored_bytes / topic.totals["rows"]),
]


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{os.cpu_count()} cores of {model[1] if model else os.uname().machine}, load {os.getloadavg()[0]:.1f}"


def print_table(title: str, columns: dict[str, tuple[Topic, list[Run]]], ratio: tuple[str, str] | None = None) -> None:
    """One column of medians for each entry, and one for the ratio of two of them."""
    header = ["", *columns] + ([" ÷ ".join(ratio)] if ratio else [])
    lines = [header, ["---"] + ["---:"] * (len(header) - 1)]
    for label, form, figure in FIGURES:
        medians = {name: median(figure(topic, run) or 0 for run in runs) for name, (topic, runs) in columns.items()}
        cells = [format(value, form) if value else "" for value in medians.values()]
        if ratio:
            above, below = (medians[name] for name in ratio)
            cells.append(f"{above / below:.2f}" if above and below else "")
        lines.append([label, *cells])
    print(f"\n## {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
