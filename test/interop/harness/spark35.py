"""Spark 3.5 with Iceberg 1.9, which many users still run. It needs a process of its own."""

import json
import os
import subprocess
from pathlib import Path

from harness import tools
from harness.api import Api
from harness.process import HOST
from harness.spark import SETTINGS, catalog_settings

ICEBERG = "org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.9.2"


def run_sql(tarn: Api, statements: list[str], folder: Path) -> None:
    """Runs statements on default read settings, with Tarn's catalog as tarn."""
    (jar,) = tools.jars(ICEBERG, transitive=False).glob("*.jar")
    settings = SETTINGS | catalog_settings("tarn", tarn) | {"spark.driver.extraClassPath": str(jar)}
    script = (
        "import json, sys; from pyspark.sql import SparkSession\n"
        "spark = SparkSession.builder.config(map=json.loads(sys.argv[1])).getOrCreate()\n"
        "for statement in sys.argv[2:]: spark.sql(statement)"
    )
    # SPARK_HOME would point this at the other tests' newer Spark.
    env = {name: value for name, value in os.environ.items() if name not in ("SPARK_HOME", "PYSPARK_PYTHON")}
    python = tools.python_env("spark35") / "bin" / "python"
    command = [python, "-c", script, json.dumps(settings), *statements]
    subprocess.run(command, env=env | {"SPARK_LOCAL_IP": HOST}, cwd=folder, check=True)
