"""The files in deploy/, held to their own tools and to Tarn's flags and metrics."""

import re
import shutil
import subprocess

import pytest

from harness import tools
from harness.tarn import BIN
from harness.wait import wait_for

DEPLOY = tools.ROOT / "deploy"


def run(*command: object, **options) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_alert_rules_parse():
    if not shutil.which("promtool"):
        pytest.skip("promtool is not on the PATH; Debian's prometheus package has it")
    assert "SUCCESS" in run("promtool", "check", "rules", DEPLOY / "alerts.yaml")


@pytest.mark.quick
def test_every_variable_is_a_flag():
    flags = "".join(run(BIN / program, "--help") for program in ("api", "worker", "gateway"))
    files = [DEPLOY / "compose.yaml", *(DEPLOY / "kubernetes").iterdir()]
    variables = {name for file in files for name in re.findall(r"\bTARN_[A-Z_]+", file.read_text())}
    assert len(variables) > 10
    assert [name for name in variables if not re.search(rf"\${name}\b", flags)] == []


@pytest.mark.quick
def test_tarn_runs_on_the_configuration_file_and_serves_what_the_alerts_read(kafka, start_tarn, topic):
    tarn = start_tarn(f"--config={DEPLOY / 'tarn.yaml'}", brokers=kafka.bootstrap)
    tarn.create_topic(topic)
    tarn.enable_table(topic)
    wanted = set(re.findall(r"\btarn_[a-z_]+", (DEPLOY / "alerts.yaml").read_text()))

    def missing() -> set[str]:
        return wanted - set(re.findall(r"^tarn_[a-z_]+", tarn.request("GET", "/metrics").text, re.MULTILINE))

    wait_for("every metric of the alerts", missing, lambda names: not names)
