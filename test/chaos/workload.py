"""Steady records for three tables, and steady API calls whose history is kept."""

import itertools
import json
import random
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import requests

from cluster import Cluster
from harness.api import BODY_SCOPE, SCOPE, TABLES, table_route
from harness.tarn import ADMIN_KEY
from harness.wait import TIMEOUT

PARTITIONS = 4
# The keys in use move on, or later records would overwrite whatever a fault had done to an upsert table.
KEYS_IN_USE, RECORDS_PER_NEW_KEY = 300, 30
RECORDS_PER_TICK, TICK = 20, 0.2
CALLERS, CALL_PAUSE, CALL_TIMEOUT = 3, 0.4, 6
SMALLEST_RETENTION = 86_400_000


@dataclass
class Workload:
    cluster: Cluster
    seed: int
    # tables gives each topic's upsert strategy, or None to append.
    tables: dict[str, str | None] = field(default_factory=dict)
    # registers are topics whose tables the callers make, change, read and delete.
    registers: list[str] = field(default_factory=list)
    history: list[dict] = field(default_factory=list)
    values: Iterator[int] = field(default_factory=lambda: itertools.count(SMALLEST_RETENTION))
    numbers: Iterator[int] = field(default_factory=itertools.count)
    stopping: threading.Event = field(default_factory=threading.Event)

    def prepare(self) -> None:
        api, prefix = self.cluster.api(), self.cluster.folder.name
        for name, strategy in {"append": None, "mor": "MERGE_ON_READ", "cow": "COPY_ON_WRITE"}.items():
            topic = f"{prefix}-{name}"
            self.tables[topic] = strategy
            self.cluster.kafka.create_topic(topic, PARTITIONS, {"cleanup.policy": "compact" if strategy else "delete"})
            config = {"shards": 2} | ({"upsert_strategy": strategy} if strategy else {})
            api.enable_table(topic, table_formats=["ICEBERG", "DELTA"], config=config)
        self.registers = [f"{prefix}-register-{n}" for n in range(2)]
        for topic in self.registers:
            api.create_topic(topic)
        for topic in self.tables:
            api.wait_for_phase(topic, "RUNNING")

    @contextmanager
    def running(self, callers: int = CALLERS) -> Iterator[None]:
        self.stopping.clear()
        with ThreadPoolExecutor(1 + callers) as pool:
            tasks = [pool.submit(self.produce), *(pool.submit(self.call_api, n) for n in range(callers))]
            try:
                yield
            finally:
                self.stopping.set()
            for task in tasks:
                task.result()

    def produce(self) -> None:
        """What counts is what Kafka holds in the end, so no delivery is checked."""
        rng, producer = random.Random(self.seed), self.cluster.kafka.producer({"log_level": 0})
        while not self.stopping.wait(TICK):
            for (topic, strategy), n in zip([*self.tables.items()] * RECORDS_PER_TICK, self.numbers, strict=False):
                # A new field now and then makes the shards race to change the schema.
                value = json.dumps({"n": n, f"added_{n // 10_000}": True})
                key = n // RECORDS_PER_NEW_KEY + rng.randrange(KEYS_IN_USE)
                producer.produce(topic, None if strategy and rng.random() < 0.1 else value, str(key))
            producer.poll(0)
        assert producer.flush(TIMEOUT) == 0

    def call_api(self, caller: int) -> None:
        rng = random.Random(f"{self.seed}/caller {caller}")
        while not self.stopping.wait(CALL_PAUSE):
            topic, value = rng.choice(self.registers), str(next(self.values))
            spec = BODY_SCOPE | {"config": {"retention_ms": value}}
            new_table = spec | {"display_name": topic, "storage": {"kind": "Managed"}}
            requests_by_action = {
                "read": ("GET", table_route(topic), None),
                "update": ("PATCH", table_route(topic), {"spec": spec}),
                "create": ("POST", TABLES, {"spec": new_table}),
                "delete": ("DELETE", table_route(topic), None),
                "provision": ("POST", "/topics", {"topic_name": f"{topic}-{value}", "num_partitions": 1}),
            }
            (action,) = rng.choices(list(requests_by_action), weights=[50, 30, 10, 8, 2])
            self.call(rng, {"resource": topic, "action": action, "value": value}, *requests_by_action[action])

    def call(self, rng: random.Random, call: dict, method: str, path: str, body: dict | None) -> None:
        """Repeats a request under one idempotency key, on either API, until it is answered."""
        headers = {
            "Authorization": f"Bearer {ADMIN_KEY}",
            "Idempotency-Key": str(uuid.uuid4()),
            "Prefer": "respond-async",
        }
        call["start"], in_doubt = time.monotonic_ns(), False
        for _ in range(int(2 * TIMEOUT / CALL_PAUSE)):
            url = rng.choice(self.cluster.apis).url + path
            try:
                reply = requests.request(method, url, params=SCOPE, json=body, headers=headers, timeout=CALL_TIMEOUT)
                if reply.status_code != 503:
                    break
            except requests.RequestException:
                pass
            in_doubt = True
            time.sleep(CALL_PAUSE)
        else:
            raise AssertionError(f"no API answered {call}")
        assert reply.ok or reply.status_code in (404, 409), f"{call} gave {reply.status_code}: {reply.text}"
        if method == "GET" and reply.ok:
            call["value"] = reply.json()["spec"]["config"]["retention_ms"]
        answer = {"status": reply.status_code, "job": reply.headers.get("Tarn-Job", ""), "end": time.monotonic_ns()}
        self.history.append(call | answer)
        # A refusal does not use up the key, so a try that is still on its way may yet succeed.
        if in_doubt and method != "GET" and not reply.ok:
            self.history.append(call | {"status": 0})
