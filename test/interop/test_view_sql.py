"""Views agree with SQLite on seeded random rows and expressions.

The expressions keep to what both define alike: typed operands, fractions that binary floats hold exactly,
and letters that have a case only in ASCII. TARN_SQL_SEEDS sets how many seeds run.
"""

import json
import os
import random
import re
import sqlite3

import pytest

from harness.kafka import Kafka
from harness.views import Gateway, put_view

ROWS, COLUMNS, FILTERS = 200, 150, 4
WORDS = ["", "a", "A", "ab", "aB", "abc", "b", "ba", "a%", "a_c", "it's", 'q"\\', "日本", "10", "9", "x\ny"]
LARGE = [2**53, 2**53 + 1, 2**63 - 1, 2**63 - 2, -(2**63) + 1, 0]
FIELDS = {
    "i": lambda r: r.randint(-5, 5),
    "j": lambda r: r.randint(-100, 100),
    "d": lambda r: r.randint(-20, 20) / 4,
    "large": lambda r: r.choice(LARGE),
    "s": lambda r: r.choice(WORDS),
    "t": lambda r: r.choice(WORDS),
    "b": lambda r: r.random() < 0.5,
}


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


class Expressions:
    def __init__(self, rng):
        self.rng = rng

    def pick(self, depth, leaves, branches):
        """Fills in a template, in which N, S and B stand for a number, a string and a boolean."""
        template = self.rng.choice(branches if depth > 0 and self.rng.random() < 0.75 else leaves)
        makers = {"N": self.number, "S": self.string, "B": self.boolean}
        return re.sub(r"\{([NSB])\}", lambda slot: makers[slot[1]](depth - 1), template)

    def number(self, depth):
        leaves = ["i", "j", "d", "i", "j", "d", "NULL", str(self.rng.randint(-5, 5)), str(self.rng.randint(0, 20) / 4)]
        branches = [
            *("{N} + {N}", "{N} - {N}", "{N} * {N}", "({N} - {N})", "- ({N})", "({N}) / 4.0", "(j % 7)", "ABS({N})"),
            *("COALESCE({N}, {N})", "NULLIF({N}, {N})", "LENGTH({S})", "CASE WHEN {B} THEN {N} ELSE {N} END"),
        ]
        return self.pick(min(depth, 2), leaves, branches)

    def string(self, depth):
        span = f"{self.rng.randint(-3, 3)}, {self.rng.randint(0, 3)}"
        branches = [
            *("LOWER({S})", "UPPER({S})", "{S} || {S}", "COALESCE({S}, {S})", f"SUBSTR({{S}}, {span})"),
            *("CASE {N} WHEN {N} THEN {S} WHEN {N} THEN {S} END", "CASE WHEN {B} THEN {S} END"),
        ]
        return self.pick(depth, ["s", "t", "s", "t", "NULL", quoted(self.rng.choice(WORDS))], branches)

    def boolean(self, depth):
        op, no = self.rng.choice(["=", "<>", "!=", "<", "<=", ">", ">="]), self.rng.choice(["", "NOT "])
        like = quoted(
            "".join(self.rng.choices(["a", "b", "A", "%", "%", "_", "!%", "!_", "."], k=self.rng.randint(0, 3)))
        )
        regexp = quoted(self.rng.choice(["^a", "b+", "^[0-9]+$", "a.c|本"]))
        words = ", ".join(map(quoted, self.rng.sample(WORDS, 4)))
        leaves = [
            *(
                "b",
                f"{{N}} {op} {{N}}",
                f"{{N}} {op} {{N}}",
                f"{{S}} {op} {{S}}",
                f"large {op} {self.rng.choice(LARGE)}",
            ),
            *(f"{{N}} {no}IN ({{N}}, {{N}}, {{N}})", f"{{N}} {no}IN (3, -1, 0.5, 2)", f"{{S}} {no}IN ({words})"),
            *(f"{{N}} {no}BETWEEN {{N}} AND {{N}}", f"{{S}} {no}BETWEEN {{S}} AND {{S}}", f"{{N}} IS {no}NULL"),
            *(f"{{S}} {no}LIKE {like} ESCAPE '!'", f"{{S}} {no}REGEXP {regexp}"),
        ]
        branches = ["{B} AND {B}", "{B} OR {B}", "({B} OR {B})", "NOT {B}", f"(({{B}}) IS {no}TRUE)", "(({B}) = ({B}))"]
        return self.pick(depth, leaves, branches + leaves[:4])


def load(rows):
    database = sqlite3.connect(":memory:")
    database.execute("PRAGMA case_sensitive_like = ON")
    database.create_function("regexp", 2, lambda p, text: None if text is None else bool(re.search(p, text)))
    database.execute(f"CREATE TABLE rows (id, {', '.join(FIELDS)})")
    values = [(number, *map(row.get, FIELDS)) for number, row in enumerate(rows)]
    database.executemany(f"INSERT INTO rows VALUES (?{', ?' * len(FIELDS)})", values)
    return database


@pytest.mark.quick
def test_views_agree_with_sqlite(start_tarn):
    tarn = start_tarn()
    kafka, gateway = Kafka(tarn.brokers), Gateway(tarn.gateway_addr, *tarn.key.split(":"))
    for seed in range(int(os.environ.get("TARN_SQL_SEEDS", "3"))):
        rng, topic = random.Random(seed), f"rows{seed}"
        rows = [
            {name: make(rng) if rng.random() < 0.9 else None for name, make in FIELDS.items() if rng.random() < 0.9}
            for _ in range(ROWS)
        ]
        kafka.create_topic(topic)
        kafka.produce(topic, [json.dumps(row, ensure_ascii=rng.random() < 0.5) for row in rows])
        database, make = load(rows), Expressions(rng)

        columns = [rng.choice([make.boolean] * 3 + [make.number, make.string])(4) for _ in range(COLUMNS)]
        selection = ", ".join(f"{column} AS c{i}" for i, column in enumerate(columns))
        put_view(tarn, f"{topic}-columns", f"SELECT {selection} FROM {topic}", on_error="FAIL_FETCH")
        got = [json.loads(message.value()).values() for message in gateway.read_all(f"{topic}-columns")]
        for row, ours, theirs in zip(rows, got, database.execute(f"SELECT {selection} FROM rows"), strict=True):
            for column, our, their in zip(columns, ours, theirs, strict=True):
                assert our == their, f"seed {seed}: {column} on {row}"

        for i in range(FILTERS):
            predicate = make.boolean(3)
            put_view(tarn, f"{topic}-{i}", f"SELECT * FROM {topic} WHERE {predicate}", on_error="FAIL_FETCH")
            offsets = [(message.offset(),) for message in gateway.read_all(f"{topic}-{i}")]
            assert offsets == database.execute(f"SELECT id FROM rows WHERE {predicate}").fetchall(), predicate
