"""The Java client, librdkafka and franz-go read views of three real brokers, through a gateway process."""

import json
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import NewPartitions, NewTopic

from harness.process import free_addr
from harness.tarn import Deployment
from harness.views import CLIENTS, Gateway, Reader, new_tenant, put_view
from harness.wait import TIMEOUT, wait_for

PARTITIONS = 6
MODES = ("alone", "classic", "consumer")
CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
STATEMENT = "SELECT record.key, n, CASE WHEN n % 2 = 0 THEN 'even' ELSE 'odd' END AS kind FROM {} WHERE n % 7 = 0"


@pytest.fixture(scope="module")
def site(kafka3, tmp_path_factory):
    site = Deployment(tmp_path_factory.mktemp("views"), kafka3.bootstrap)
    site.gateway_addr = free_addr()
    site.gateway = site.service("gateway", f"--gateway-addr={site.gateway_addr}")
    with site.servers, site.api, site.service("worker"), site.gateway:
        site.login = new_tenant(site, "tenant")
        yield site


@pytest.fixture
def start_readers(site, tmp_path_factory):
    with ExitStack() as stack:

        def start(view, modes):
            where = tmp_path_factory.mktemp("readers")
            return [
                stack.enter_context(Reader(where, client, site.gateway_addr, site.login, view, PARTITIONS, mode))
                for client in CLIENTS
                for mode in modes
            ]

        yield start


def orders(numbers):
    return [
        {"key": f"k{n}", "value": json.dumps({"n": n, "card": "secret"}), "partition": n % PARTITIONS} for n in numbers
    ]


def last_records():
    return [{"key": "last", "value": '{"n": 0}', "partition": partition} for partition in range(PARTITIONS)]


def expected(kafka, topic):
    """Works out what STATEMENT gives, from what a direct consumer reads."""
    lines = []
    for message in kafka.read_all(topic):
        if message.value() and message.value().startswith(b"{") and (n := json.loads(message.value())["n"]) % 7 == 0:
            value = json.dumps({"n": n, "kind": "odd" if n % 2 else "even"}, separators=(",", ":"))
            lines.append(f"{message.partition()} {message.offset()} {message.key().decode()} {value}")
    return sorted(lines)


def make_view(kafka, site, topic, on_error="DROP"):
    kafka.create_topic(topic, PARTITIONS)
    put_view(site, f"{topic}-view", STATEMENT.format(topic), "tenant", on_error)
    return f"{topic}-view"


def test_each_client_reads_exactly_the_view_and_resumes_after_a_gateway_restart(kafka3, site, topic, start_readers):
    view = make_view(kafka3, site, topic)
    for i, codec in enumerate(CODECS):
        kafka3.produce(topic, orders(range(i * 1000, i * 1000 + 1000)), kafka3.producer({"compression.type": codec}))
    transactional = kafka3.producer({"transactional.id": topic})
    transactional.init_transactions(TIMEOUT)
    for start, end in enumerate([transactional.commit_transaction, transactional.abort_transaction] * 2, 5):
        transactional.begin_transaction()
        kafka3.produce(topic, orders(range(start * 1000, start * 1000 + 700)), transactional)
        end(TIMEOUT)
    kafka3.produce(topic, ["not JSON", None, *orders(range(1, 700_000, 7)), *last_records()])
    first = expected(kafka3, topic)
    assert len(first) == 715 + 200 + PARTITIONS
    for reader in start_readers(view, MODES):
        assert reader.finish() == first, reader.name

    site.gateway.kill()
    kafka3.produce(topic, [*orders(range(10_000, 10_700)), *last_records()])
    site.gateway.start()
    second = sorted(set(expected(kafka3, topic)) - set(first))
    assert len(second) == 100 + PARTITIONS
    for reader in start_readers(view, MODES[1:]):
        assert reader.finish() == second, reader.name


def test_fail_fetch_stops_each_client_with_an_error(kafka3, site, topic, start_readers):
    view = make_view(kafka3, site, topic, "FAIL_FETCH")
    kafka3.produce(topic, [*orders([0]), {"value": "not JSON", "partition": 0}, *orders([42]), *last_records()[:1]])
    shown = ("Unexpected error code 87", "INVALID_RECORD", "INVALID_RECORD")
    for reader, error in zip(start_readers(view, ["alone"]), shown, strict=True):
        assert reader.finish(code=1) == ['0 0 k0 {"n":0,"kind":"even"}'], reader.name
        assert error in reader.errors()


def test_librdkafka_follows_many_fetches_that_hold_nothing_and_commits_no_lag(kafka3, site, topic):
    view = make_view(kafka3, site, topic)
    producer = kafka3.producer({"linger.ms": 0})
    gateway = Gateway(site.gateway_addr, *site.login)
    with closing(gateway.consumer(topic, {"enable.partition.eof": True})) as consumer:
        consumer.assign([TopicPartition(view, 1, 0)])
        for count in range(1, 21):
            kafka3.produce(topic, orders([1]), producer)
            while (event := consumer.poll(TIMEOUT)).offset() < count:
                assert event.error().code() == KafkaError._PARTITION_EOF, event.error()
        assert [p.offset for p in consumer.commit(asynchronous=False)] == [20]


def test_seeking_by_time_and_added_partitions(kafka3, site, topic):
    view = make_view(kafka3, site, topic)
    kafka3.admin.create_partitions([NewPartitions(topic, PARTITIONS + 1)])[topic].result(TIMEOUT)
    gateway = Gateway(site.gateway_addr, *site.login)
    wait_for("the new partition", lambda: len(gateway.partitions(view)) > PARTITIONS)
    start = 1_790_000_000_000
    kafka3.produce(
        topic, [r | {"partition": PARTITIONS, "timestamp": start + n} for n, r in enumerate(orders(range(30)))]
    )
    with closing(gateway.consumer(topic, {"enable.auto.commit": False})) as consumer:
        consumer.assign(consumer.offsets_for_times([TopicPartition(view, PARTITIONS, start + 10)], TIMEOUT))
        message = consumer.poll(TIMEOUT)
        assert (message.offset(), message.timestamp()[1]) == (14, start + 14)
        wait_for("a commit", lambda: consumer.commit(message, asynchronous=False), ignoring=KafkaException)
        assert consumer.committed([TopicPartition(view, PARTITIONS)], TIMEOUT)[0].offset == 15


def test_a_tenant_sees_only_its_views_and_changes_nothing(kafka3, site, topic):
    view = make_view(kafka3, site, topic)
    gateway = Gateway(site.gateway_addr, *site.login)
    listed = gateway.admin.list_topics(timeout=TIMEOUT).topics
    assert view in listed
    assert all(name.endswith("-view") for name in listed)
    with pytest.raises(KafkaException, match="TOPIC_AUTHORIZATION_FAILED"):
        gateway.admin.create_topics([NewTopic("new")])["new"].result(TIMEOUT)
    with pytest.raises(AssertionError, match="TOPIC_AUTHORIZATION_FAILED"):
        gateway.produce(view, ["{}"], gateway.producer({"enable.idempotence": False}))


def test_running_clients_outlast_a_gateway_restart_and_the_loss_of_a_leader(kafka3, site, topic, start_readers):
    view = make_view(kafka3, site, topic)
    readers = start_readers(view, ["classic", "consumer"])

    def send(hundreds):
        kafka3.produce(topic, orders(range(hundreds * 700, hundreds * 700 + 700)))
        for reader in readers:
            reader.wait_for_lines(hundreds * 100 + 100)

    send(0)
    assert site.gateway.stop() == 0
    site.gateway.start()
    send(1)
    lost = kafka3.partitions(topic)[0].leader
    kafka3.brokers[lost].kill()
    wait_for(
        "new leaders",
        lambda: all(p.leader not in (-1, lost) for p in kafka3.partitions(topic)),
        ignoring=KafkaException,
    )
    send(2)
    kafka3.produce(topic, last_records())
    everything = expected(kafka3, topic)
    for reader in readers:
        # These readers commit only at the end, so one that has to rejoin its group repeats records.
        assert set(reader.finish()) == set(everything), reader.name
    kafka3.brokers[lost].start()
