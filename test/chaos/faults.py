"""The faults. Each lasts while its block does, and ends with the victim running again."""

import random
import shutil
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager

from cluster import Cluster, NatsNode, assert_running
from harness.process import Process

Fault = Callable[[Cluster, random.Random], AbstractContextManager[None]]

# Some outlast the five seconds after which a silent worker's shards move, and some do not.
SECONDS = (0.2, 1, 3, 8)


@contextmanager
def killed(process: Process) -> Iterator[None]:
    assert_running(process)
    process.kill()
    yield
    process.start()


@contextmanager
def paused(process: Process) -> Iterator[None]:
    process.send(signal.SIGSTOP)
    yield
    process.send(signal.SIGCONT)


def kill_worker(cluster: Cluster, rng: random.Random) -> AbstractContextManager[None]:
    return killed(rng.choice(cluster.workers))


def pause_worker(cluster: Cluster, rng: random.Random) -> AbstractContextManager[None]:
    return paused(rng.choice(cluster.workers))


@contextmanager
def stop_worker(cluster: Cluster, rng: random.Random) -> Iterator[None]:
    worker = rng.choice(cluster.workers)
    assert worker.stop() == 0, worker.log_tail()
    yield
    worker.start()


def kill_api(cluster: Cluster, _: random.Random) -> AbstractContextManager[None]:
    """Spares the first, whose projection is to live through the whole run."""
    return killed(cluster.apis[1])


def pause_api(cluster: Cluster, rng: random.Random) -> AbstractContextManager[None]:
    return paused(rng.choice(cluster.apis))


def a_leader(cluster: Cluster, rng: random.Random) -> NatsNode:
    return cluster.leader_of(rng.choice(["TARN_LOG", "TARN_HEADS"]))


@contextmanager
def kill_nats_leader(cluster: Cluster, rng: random.Random) -> Iterator[None]:
    with killed(a_leader(cluster, rng)):
        yield
    cluster.wait_for_nats()


@contextmanager
def pause_nats_leader(cluster: Cluster, rng: random.Random) -> Iterator[None]:
    with paused(a_leader(cluster, rng)):
        yield
    cluster.wait_for_nats()


@contextmanager
def wipe_nats_node(cluster: Cluster, rng: random.Random) -> Iterator[None]:
    node = rng.choice(cluster.nodes)
    with killed(node):
        shutil.rmtree(node.store)
        yield
    cluster.wait_for_nats()


@contextmanager
def restart_kafka(cluster: Cluster, _: random.Random) -> Iterator[None]:
    with killed(cluster.kafka.brokers[0]):
        yield
    cluster.kafka.brokers[0].wait_for_port(int(cluster.kafka.bootstrap.rpartition(":")[2]))


@contextmanager
def cut_storage(cluster: Cluster, _: random.Random) -> Iterator[None]:
    cluster.storage.cut()
    yield
    cluster.storage.mend()


# Lanes run at the same time, and each takes its faults one after another.
LANES: Sequence[Sequence[Fault]] = (
    (kill_worker, pause_worker, stop_worker, kill_worker, pause_worker, kill_worker, pause_worker),
    (kill_nats_leader, pause_nats_leader, wipe_nats_node, kill_nats_leader),
    (kill_api, pause_api, cut_storage, restart_kafka, kill_api, pause_api, cut_storage),
)
ONE_OF_EACH = [list(dict.fromkeys(lane)) for lane in LANES]


def plan(seed: int, count: int) -> list[list[Fault]]:
    """At least count faults: whole rounds of each lane, shuffled."""
    rng = random.Random(seed)
    rounds = -(-count // sum(map(len, LANES)))
    return [[fault for _ in range(rounds) for fault in rng.sample(lane, len(lane))] for lane in LANES]


def inject(cluster: Cluster, seed: int, lanes: Sequence[Sequence[Fault]]) -> Counter[str]:
    """The seed fixes the faults, their victims and their lengths, but not what each one interrupts."""

    def run(number: int) -> None:
        rng = random.Random(f"{seed}/{number}")
        for fault in lanes[number]:
            lasts, rest = rng.choice(SECONDS), rng.uniform(0.5, 3)
            print(f"{time.strftime('%H:%M:%S')} {fault.__name__} for {lasts} s", flush=True)
            with fault(cluster, rng):
                time.sleep(lasts)
            time.sleep(rest)

    with ThreadPoolExecutor(len(lanes)) as pool:
        list(pool.map(run, range(len(lanes))))
    return Counter(fault.__name__ for lane in lanes for fault in lane)
