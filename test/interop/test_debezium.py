"""A real Postgres table, changed at random and captured by Debezium, equals its mirror."""

import json
import random
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

from harness.debezium import debezium, run_postgres
from harness.readers import read_delta, read_iceberg
from harness.wait import wait_for

SEED = 20260
KEYS = 150
TOASTED = 3000  # bytes; Postgres stores a longer value out of line, and logs it only when it changes


def large(r, make):
    return make(r.choice((0, 5, TOASTED)))


COLUMNS = {
    "name": ("text", lambda r: f"naïve 名前 {r.random()}"),
    "small": ("smallint", lambda r: r.randint(-32768, 32767)),
    "amount": ("numeric(14, 3)", lambda r: Decimal(r.randint(-(10**13), 10**13)).scaleb(-3)),
    "ratio": ("double precision", lambda r: r.uniform(-1, 1)),
    "active": ("boolean", lambda r: r.random() < 0.5),
    "level": ("integer DEFAULT 7", lambda r: r.randint(0, 9)),
    "born": ("date", lambda r: date(1970, 1, 1) + timedelta(days=r.randint(-20_000, 20_000))),
    "alarm": ("time", lambda r: time(r.randrange(24), 30, 1, r.randrange(10**6))),
    "edited": ("timestamp", lambda r: datetime(2026, 1, 1) + timedelta(microseconds=r.randrange(10**13))),
    "seen": ("timestamptz", lambda r: datetime(2026, 1, 1, tzinfo=UTC) + timedelta(microseconds=r.randrange(10**13))),
    "token": ("uuid", lambda r: str(uuid.UUID(int=r.getrandbits(128)))),
    "body": ("text", lambda r: large(r, r.randbytes).hex()),
    "photo": ("bytea", lambda r: large(r, r.randbytes)),
    "document": ("json", lambda r: json.dumps({"text": large(r, r.randbytes).hex()})),
    "tags": ("text[]", lambda r: [r.randbytes(10).hex() for _ in range(r.choice((0, 2, TOASTED // 10)))]),
    "scores": ("integer[]", lambda r: [r.getrandbits(31) for _ in range(r.choice((0, 2, TOASTED)))]),
}

# These types become text in a table.
AS_TEXT = {"alarm": "to_char(alarm, 'HH24:MI:SS.US')", "token": "token::text", "document": "document::text"}


class Source:
    """A Postgres table under random changes."""

    def __init__(self, db, name, topic):
        self.db, self.name, self.topic = db, name, topic
        self.random = random.Random(f"{SEED} {name}")
        self.columns = dict(COLUMNS)
        definitions = ", ".join(f"{column} {sql}" for column, (sql, _) in COLUMNS.items())
        db.execute(f"CREATE TABLE {name} (id bigint PRIMARY KEY, {definitions})")

    def add_column(self):
        self.db.execute(f"ALTER TABLE {self.name} ADD COLUMN added text")
        self.columns["added"] = ("text", lambda r: r.randbytes(4).hex())

    def change(self, times):
        for _ in range(times):
            key = self.random.randrange(KEYS)
            if not self.has(key):
                values = self.values(self.columns) | {"id": key}
                slots = ", ".join(f"%({column})s" for column in values)
                self.db.execute(f"INSERT INTO {self.name} ({', '.join(values)}) VALUES ({slots})", values)
            elif (dice := self.random.random()) < 0.15:
                self.db.execute(f"DELETE FROM {self.name} WHERE id = %s", [key])
            elif dice < 0.25 and not self.has(new_key := self.random.randrange(KEYS)):
                # Under a new key the row has no earlier values to keep, so all are set.
                self.update(key, self.values(self.columns) | {"id": new_key})
            else:
                self.update(key, self.values(self.random.sample(list(self.columns), 2)))

    def values(self, columns):
        return {name: self.columns[name][1](self.random) if self.random.random() > 0.1 else None for name in columns}

    def has(self, key):
        return self.db.execute(f"SELECT FROM {self.name} WHERE id = %s", [key]).rowcount > 0

    def update(self, key, values):
        assignments = ", ".join(f"{column} = %({column})s" for column in values)
        self.db.execute(f"UPDATE {self.name} SET {assignments} WHERE id = %(key)s", values | {"key": key})

    def differences(self, mirror):
        columns = ", ".join(f"{AS_TEXT.get(name, name)} AS {name}" for name in self.columns)
        rows = self.db.execute(f"SELECT id, {columns} FROM {self.name} ORDER BY id").fetchall()
        copies = mirror.sort_by("id").to_pylist()
        if (ids := [row["id"] for row in rows]) != (copied_ids := [row["id"] for row in copies]):
            return [f"ids are {copied_ids}, not {ids}"]
        return [
            f"row {row['id']}: {name} is {copy.get(name)!r:.60}, not {value!r:.60}"
            for row, copy in zip(rows, copies, strict=True)
            for name, value in row.items()
            if copy.get(name) != value
        ]


@pytest.fixture
def db(tmp_path):
    with run_postgres(tmp_path / "postgres.log") as connection:
        yield connection


def test_mirrors_equal_their_sources(db, kafka, start_tarn, topic, tmp_path):
    tarn = start_tarn(brokers=kafka.bootstrap)
    # A truncate has no key and reaches one partition, so only a topic with one partition keeps its order.
    single, spread = (Source(db, name, f"{topic}.public.{name}") for name in ("single", "spread"))
    tarn.create_topic(single.topic)
    tarn.enable_table(single.topic, config={"envelope": "DEBEZIUM"})
    tarn.create_topic(spread.topic, partitions=3, cleanup_policy="compact")
    tarn.enable_table(spread.topic, config={"envelope": "DEBEZIUM"}, table_formats=["ICEBERG", "DELTA"])

    def change(times):
        single.change(times)
        spread.change(times)

    def mirrors_catch_up():
        for source, read in ((single, read_iceberg), (spread, read_iceberg), (spread, read_delta)):

            def differences(source=source, read=read):
                tarn.progress(source.topic)
                return source.differences(read(tarn, source.topic))

            wait_for(f"{read.__name__} to equal {source.name}", differences, lambda d: not d, every=1, timeout=60)

    change(100)  # reaches Kafka as a snapshot
    with debezium(tmp_path, kafka.bootstrap, db, {"topic.prefix": topic}) as connect:
        connect.wait_until("the snapshot", lambda: int(tarn.progress(spread.topic).get("rows", 0)))
        wait_for("the Delta log", lambda: read_delta(tarn, spread.topic).num_rows, ignoring=Exception)
        mirrors_catch_up()

        change(400)
        mirrors_catch_up()

        tarn.process.kill()  # so the key index and the large values must come back from the table
        change(100)
        tarn.process.start()
        single.add_column()
        spread.add_column()
        change(100)
        mirrors_catch_up()

        change(50)
        db.execute("TRUNCATE single")
        change(50)
        mirrors_catch_up()

    records = kafka.read_all(single.topic)
    changes = [json.loads(record.value())["payload"] for record in records if record.value()]
    assert {change["op"] for change in changes} == set("rcudt")
    assert any((change["after"] or {}).get("body") == "__debezium_unavailable_value" for change in changes)
