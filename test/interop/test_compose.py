"""deploy/compose.yaml, with each container run as a plain process on loopback."""

import json
import os
import re
import subprocess
from collections import defaultdict
from contextlib import ExitStack

import requests

from fixtures.object_stores import S3
from harness import tools
from harness.api import Api
from harness.kafka import CLUSTER_ID, QUIET, Kafka, kafka_jars
from harness.process import HOST, Process, free_port, java, write_properties
from harness.readers import iceberg_table
from harness.tarn import ADMIN_KEY, BIN, SECRET_KEY, go_program
from harness.wait import TIMEOUT, wait_for

DEPLOY = tools.ROOT / "deploy"
VARIABLES = {
    "NATS_TARN_PASSWORD": "1password",
    "NATS_SUBSCRIBER_PASSWORD": "2password",
    "TARN_SECRET_KEY": SECRET_KEY,
    "TARN_ADMIN_KEY": ADMIN_KEY,
    "S3_SECRET_KEY": "s3-secret",
}


class Compose:
    """The file's services as Compose resolves them, with a free port for each address and a folder for each volume."""

    def __init__(self, folder):
        programs = tools.conda("docker-compose=5.5.1").parent
        compose = next(path for path in programs.rglob("docker-compose") if path.is_file())
        command = [compose, "-f", DEPLOY / "compose.yaml", "config", "--format", "json"]
        self.services = json.loads(subprocess.check_output(command, env=os.environ | VARIABLES))["services"]
        self.folder, self.ports = folder, defaultdict(free_port)
        self.weed = tools.conda("seaweedfs=4.18") / "weed"

    def addr(self, service, port):
        return f"{HOST}:{self.ports[service, port]}"

    def local(self, service, text):
        """Rewrites the addresses and paths in one of a service's settings."""
        hosts = "|".join(map(re.escape, [*self.services, "0.0.0.0", HOST, "localhost"]))
        text = re.sub(
            rf"(?:\b({hosts})|(?<=//)):(\d+)",
            lambda found: self.addr(found[1] if found[1] in self.services else service, int(found[2])),
            text,
        )
        for volume in self.services[service].get("volumes", []):
            source = self.folder / os.path.basename(volume["source"])
            if volume["type"] == "volume":
                source.mkdir(exist_ok=True)
            elif volume["target"] in text:
                source.write_text(self.local(service, (DEPLOY / source.name).read_text()))
            text = text.replace(volume["target"], str(source))
        return text

    def process(self, name):
        service = self.services[name]
        env = {key: self.local(name, value) for key, value in service.get("environment", {}).items()}
        words = [self.local(name, word) for word in service.get("entrypoint") or service.get("command") or []]
        match name.split("-")[0]:
            case "nats":
                command = [go_program("./test/chaos/natsnode"), words[-1]]
            case "kafka":
                command = self.kafka(env)
            case "s3":
                command = [self.weed, *words, *self.seaweedfs_addresses()]
            case "bucket":
                master = self.addr("s3", 9333)
                command = [word.replace(master, f"{master}.{self.ports['s3', 19333]}") for word in words]
                env["PATH"] = f"{self.weed.parent}{os.pathsep}{os.environ['PATH']}"
            case _:
                command = [BIN / words[0], *words[1:]]
        return Process(command, self.folder / f"{name}.log", env, cwd=self.folder)

    def kafka(self, env):
        """Turns variables into properties, as the image does."""
        properties = {key.removeprefix("KAFKA_").lower().replace("_", "."): value for key, value in env.items()}
        file, jars = write_properties(self.folder / "kafka.properties", properties), [kafka_jars()]
        storage = java("kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", file, jars=jars, flags=QUIET)
        subprocess.run(storage, check=True)
        return java("kafka.Kafka", file, jars=jars, flags=QUIET)

    def seaweedfs_addresses(self):
        flags = [f"-ip={HOST}", f"-ip.bind={HOST}", "-s3.port.iceberg=0"]
        for part, port in {"master": 9333, "volume": 8080, "filer": 8888, "s3": 8333}.items():
            flags += [f"-{part}.port={self.ports['s3', port]}", f"-{part}.port.grpc={self.ports['s3', port + 10_000]}"]
        return flags


def test_the_compose_files_services_keep_a_table(tmp_path):
    compose = Compose(tmp_path)
    processes = {name: compose.process(name) for name in compose.services}
    with ExitStack() as stack:
        for name in ("s3", "kafka", "nats-1", "nats-2", "nats-3"):
            stack.enter_context(processes.pop(name))
        bucket = processes.pop("bucket")

        def make_bucket():
            with bucket:
                return bucket.wait(TIMEOUT)

        wait_for(
            "the bucket's service to succeed, as it is restarted until it does", make_bucket, lambda code: code == 0
        )
        for name, process in processes.items():
            url = f"http://{compose.addr(name, 8080)}/readyz"
            stack.enter_context(process).wait_until("it was ready", lambda url=url: requests.get(url, timeout=30).ok)
            assert "NATS can lose" not in process.output()

        tarn = Api(f"http://{compose.addr('api', 8080)}", ADMIN_KEY)
        tarn.create_topic("orders")
        Kafka(compose.addr("kafka", 9092)).produce("orders", ['{"n": 1}'])
        tarn.enable_table("orders")
        tarn.wait_for_rows("orders", 1)
        s3 = S3(f"http://{compose.addr('s3', 8333)}", access_key="tarn", secret_key=VARIABLES["S3_SECRET_KEY"])
        assert iceberg_table(tarn, "orders", **s3.iceberg_properties()).scan().to_arrow()["n"].to_pylist() == [1]
        assert requests.get(f"{s3.endpoint}/warehouse", timeout=TIMEOUT).status_code == 403
