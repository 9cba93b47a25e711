"""Outside readers get every value back from seeded tables of all types, encodings and ways of compressing."""

import json
import math
import struct
import subprocess
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import polars
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder
from pyiceberg.expressions import EqualTo
from pyiceberg.table import StaticTable

from harness import readers, spark35
from harness.api import Api
from harness.tarn import go_program

pytestmark = pytest.mark.filterwarnings("ignore:The pyarrow engine")

# Long columns change encoding on the way. Without upkeep a table keeps its narrower files, as one without Delta does.
# Spark's vectorized Iceberg reader takes only flat tables.
SHAPES = {
    "long": ["-seed=1", "-rows=50000", "-columns=24", "-upkeep"],
    "narrow": ["-seed=4", "-rows=1000", "-columns=60"],
    "nested": ["-seed=2", "-rows=500", "-columns=24", "-depth=3"],
    "deletes": ["-seed=3", "-rows=20000", "-columns=12", "-depth=1", "-deletes", "-memory=1000000"],
    "deltas": ["-seed=5", "-rows=20000", "-columns=24", "-deltas", "-upkeep"],
}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def canonical(value):
    """A value as the table's writer prints it."""
    match value:
        case None | int() | str():
            return value
        case float():
            return "NaN" if math.isnan(value) else struct.pack(">d", value).hex()
        case datetime():
            return (value.replace(tzinfo=value.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)
        case date():
            return (value - EPOCH.date()) // timedelta(microseconds=1)
        case Decimal():
            return format(value, "f")
        case bytes():
            return value.hex()
        case dict():
            return {name: canonical(member) for name, member in value.items()}
        case list() | tuple():
            return [canonical(element) for element in value]
    raise TypeError(value)


@dataclass
class RandomTable:
    shape: str
    folder: Path
    metadata: str
    columns: dict[str, list]

    def check(self, table: pa.Table) -> None:
        assert sorted(table.column_names) == sorted(self.columns)
        order = pc.sort_indices(table["$$offset"]).to_pylist()
        for name, want in self.columns.items():
            got = canonical(table[name].to_pylist())
            wrong = next(((got[at], value) for at, value in zip(order, want, strict=True) if got[at] != value), None)
            assert wrong is None, f"{name} of type {table[name].type}"

    def extremes(self):
        """Flat columns' least and greatest values, with how many rows hold each. Wrong statistics lose these."""
        table = StaticTable.from_metadata(self.metadata).scan().to_arrow()
        for name, values in zip(table.column_names, table.columns, strict=True):
            if not pa.types.is_nested(values.type) and values.null_count < len(values):
                for extreme in pc.min_max(values).values():
                    # pyiceberg finds no float equal to an infinity, whatever the statistics.
                    if extreme.as_py() not in (math.inf, -math.inf):
                        yield name, extreme.as_py(), pc.sum(pc.equal(values, extreme)).as_py()


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    def write(shape):
        folder = tmp_path_factory.mktemp("files") / f"my {shape} table"
        command = [go_program("./test/interop/randomtable"), f"-folder={folder}", *SHAPES[shape]]
        return RandomTable(shape, folder, **json.loads(subprocess.check_output(command)))

    return {shape: write(shape) for shape in SHAPES}


@pytest.fixture(params=SHAPES)
def table(tables, request):
    return tables[request.param]


def test_the_tables_have_what_readers_trip_on(tables):
    assert max(pq.read_metadata(file).num_row_groups for file in tables["deletes"].folder.glob("data/*")) > 2
    assert "deletionVectors" in DeltaTable(tables["deletes"].folder).protocol().reader_features
    assert all(list(table.folder.glob("_delta_log/*.checkpoint.parquet")) for table in tables.values())


def test_pyiceberg(table):
    iceberg = StaticTable.from_metadata(table.metadata)
    table.check(iceberg.scan().to_arrow())
    for name, value, rows in table.extremes():
        assert iceberg.scan(EqualTo(name, value), (name,)).to_arrow().num_rows == rows, (name, value)


def test_deltalake(table):
    delta = DeltaTable(f"file://{table.folder}")
    # This engine fails on a map whose values have gained a member, whoever wrote the table.
    if table.shape != "nested":
        table.check(pa.table(QueryBuilder().register("t", delta).execute("SELECT * FROM t").read_all()))
    # And this one, the default, refuses deletion vectors.
    if table.shape != "deletes":
        table.check(delta.to_pyarrow_table())
        for name, value, rows in table.extremes():
            assert delta.to_pyarrow_table(columns=[name], filters=[(name, "=", value)]).num_rows == rows, (name, value)


def test_duckdb(table):
    db = readers.duckdb_connection()
    for source in (f"delta_scan('file://{table.folder}')", f"iceberg_scan('{table.metadata}')"):
        table.check(db.sql(f"FROM {source}").to_arrow_table())
        for name, value, rows in table.extremes():
            found = db.execute(f'SELECT count(*) FROM {source} WHERE "{name}" = ?', [value]).fetchone()
            assert found == (rows,), (source, name, value)


@pytest.mark.parametrize("shape", ["long", "deltas"])
def test_polars(tables, shape):
    tables[shape].check(polars.read_delta(str(tables[shape].folder)).to_arrow())


def test_spark(table, spark):
    from pyspark.sql.functions import col, lit

    for source, path in (("delta", f"file://{table.folder}"), ("iceberg", table.metadata)):
        frame = spark.session.read.format(source).load(path)
        table.check(frame.toArrow())
        if table.shape == "narrow":
            # A query takes Spark a second, so each type gets one.
            for name, value, rows in {frame.schema[e[0]].dataType.typeName(): e for e in table.extremes()}.values():
                typed = lit(str(value) if isinstance(value, date | Decimal) else value).cast(
                    frame.schema[name].dataType
                )
                assert frame.where(col(name) == typed).count() == rows, (source, name, value)


def test_spark_3_5_with_iceberg_1_9(tables, tmp_path):
    tables = {shape: table for shape, table in tables.items() if shape != "deltas"}
    # These only govern the copies that Spark hands back.
    statements = [
        "SET spark.sql.parquet.outputTimestampType=TIMESTAMP_MICROS",
        "SET spark.sql.parquet.datetimeRebaseModeInWrite=CORRECTED",
    ]
    for shape, table in tables.items():
        statements.append(f"CREATE TEMPORARY VIEW {shape} USING iceberg OPTIONS (path '{table.metadata}')")
        statements.append(f"INSERT OVERWRITE DIRECTORY '{tmp_path / shape}' USING parquet SELECT * FROM {shape}")
    spark35.run_sql(Api("http://127.0.0.1:1", "unused:catalog"), statements, tmp_path)
    for shape, table in tables.items():
        table.check(pq.read_table(tmp_path / shape))


def test_spark_3_5_with_iceberg_1_9_refuses_delta_encodings(tables, tmp_path, capfd):
    """This is why they are not the default."""
    view = f"CREATE TEMPORARY VIEW t USING iceberg OPTIONS (path '{tables['deltas'].metadata}')"
    copy = f"INSERT OVERWRITE DIRECTORY '{tmp_path / 'copy'}' USING parquet SELECT `$$offset` FROM t"
    with pytest.raises(subprocess.CalledProcessError):
        spark35.run_sql(Api("http://127.0.0.1:1", "unused:catalog"), [view, copy], tmp_path)
    assert "with encoding DELTA_BINARY_PACKED" in capfd.readouterr().err
