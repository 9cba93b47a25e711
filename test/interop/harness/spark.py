"""Spark 4.1 with Iceberg and Delta. It is large, so it is installed only when a test asks for it."""

import os
import site
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import readers, tools
from harness.api import CLUSTER, Api
from harness.process import HOST, JVM_FLAGS

ICEBERG = "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0"
DELTA = "io.delta:delta-spark_4.1_2.13:4.4.1"

# Settings for a small local Spark. None changes how files are read.
SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.host": HOST,
    "spark.driver.bindAddress": HOST,
    "spark.driver.extraJavaOptions": " ".join(JVM_FLAGS),
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.session.timeZone": "UTC",
}


def catalog_settings(name: str, tarn: Api) -> dict[str, str]:
    prefix = f"spark.sql.catalog.{name}"
    return {
        prefix: "org.apache.iceberg.spark.SparkCatalog",
        f"{prefix}.type": "rest",
        f"{prefix}.uri": tarn.catalog_url,
        f"{prefix}.credential": tarn.key,
        f"{prefix}.cache-enabled": "false",
    }


class Spark:
    """Gives Tarn's tables as DataFrames. session is the SparkSession."""

    def __init__(self, session):
        self.session = session

    def iceberg(self, tarn: Api, topic: str):
        name = "tarn_" + tarn.url.rpartition(":")[2]
        for setting, value in catalog_settings(name, tarn).items():
            self.session.conf.set(setting, value)
        return self.session.table(f"{name}.`{CLUSTER}`.`{topic}`")

    def delta(self, tarn: Api, topic: str):
        return self.session.read.format("delta").load(readers.table_path(tarn, topic))


@contextmanager
def run_spark(folder: Path) -> Iterator[Spark]:
    packages = next(tools.python_env("spark").glob("lib/*/site-packages"))
    site.addsitedir(str(packages))
    os.environ.update(SPARK_HOME=str(packages / "pyspark"), SPARK_LOCAL_IP=HOST, PYSPARK_PYTHON=sys.executable)
    from pyspark.sql import SparkSession

    # Delta's other dependencies clash with Spark's own copies.
    jars = [jar for jar in tools.jars(DELTA).glob("*.jar") if jar.name.startswith(("delta-", "unitycatalog-"))]
    jars += tools.jars(ICEBERG, transitive=False).glob("*.jar")
    settings = SETTINGS | {
        "spark.driver.memory": "2g",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, jars)),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.warehouse.dir": str(folder),
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    with SparkSession.builder.config(map=settings).getOrCreate() as session:
        session.sparkContext.setLogLevel("ERROR")
        yield Spark(session)
