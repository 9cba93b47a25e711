"""Outside readers of Tarn's tables, on their default settings."""

from importlib.resources import files

import duckdb
import pyarrow as pa
from deltalake import DeltaTable
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import Table

from harness.api import CLUSTER, Api


def catalog(tarn: Api, **properties: str) -> RestCatalog:
    properties.setdefault("oauth2-server-uri", f"{tarn.catalog_url}/v1/oauth/tokens")
    return RestCatalog("tarn", uri=tarn.catalog_url, credential=tarn.key, **properties)


def iceberg_table(tarn: Api, topic: str, **properties: str) -> Table:
    return catalog(tarn, **properties).load_table((CLUSTER, topic))


def read_iceberg(tarn: Api, topic: str, *columns: str) -> pa.Table:
    """A table through pyiceberg and Tarn's REST catalog."""
    return iceberg_table(tarn, topic).scan(selected_fields=columns or ("*",)).to_arrow()


def table_path(tarn: Api, topic: str) -> str:
    return tarn.table(topic)["spec"]["storage"]["table_path"]


def read_delta(tarn: Api, topic: str) -> pa.Table:
    """A table through deltalake."""
    return DeltaTable(table_path(tarn, topic)).to_pyarrow_table()


def in_order(table: pa.Table) -> list[dict]:
    """The rows by partition and offset."""
    return sorted(table.to_pylist(), key=lambda row: (row["$$partition"], row["$$offset"]))


def duckdb_extensions() -> list[str]:
    packages = (files(f"duckdb_extension_{name}") for name in ("httpfs", "avro", "iceberg", "delta"))
    return [str(next(package.rglob("*.duckdb_extension"))) for package in packages]


def duckdb_connection(tarn: Api | None = None) -> duckdb.DuckDBPyConnection:
    """DuckDB with its Iceberg and Delta extensions. Given a Tarn, its catalog is attached as tarn."""
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    for extension in duckdb_extensions():
        db.load_extension(extension)
    if tarn:
        db.execute(f"ATTACH '' AS tarn (TYPE iceberg, ENDPOINT '{tarn.catalog_url}', TOKEN '{tarn.key}')")
    return db
