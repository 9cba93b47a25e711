"""Schemathesis finds no request that makes the API answer 5xx."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import tools
from harness.kafka import Kafka
from harness.process import HOST

# Without these, most requests would end at an unknown cluster or topic.
KNOWN_NAMES = {
    "local": ["path.organization"],
    "env-local": ["environment", "body.environment.id", "body.spec.environment.id"],
    "lkc-local": ["cluster", "cluster_id", "namespace", "query.spec.kafka_cluster", "body.spec.kafka_cluster.id"],
    "orders": ["path.display_name", "path.topic_name", "path.table", "path.id", "body.spec.display_name"],
    "shop": ["body.service", "body.classification"],
}
CATALOG_ENTRIES = {
    "services/messagingServices": {"serviceType": "Kafka"},
    "topics": {"service": "shop"},
    "classifications": {},
    "tags": {"classification": "shop"},
    "domains": {"domainType": "Aggregate"},
    "teams": {"teamType": "Group"},
    "users": {"email": "shop@example.com"},
}


def settings(tarn):
    """Makes an entry in each of the catalog's collections, and has schemathesis mostly choose names that exist."""
    lines = [f'dictionaries.{name}.values = ["{name}"]' for name in KNOWN_NAMES]
    for name, places in KNOWN_NAMES.items():
        lines += [f'parameters."{place}" = {{ dictionary = "{name}", probability = 0.8 }}' for place in places]
    for collection, fields in CATALOG_ENTRIES.items():
        entry = tarn.request("PUT", f"/api/v1/{collection}", {"name": "shop", "description": "A shop", **fields}).json()
        lines += [
            "[[operations]]",
            f'include-path-regex = "^/api/v1/{collection}/"',
            f'parameters."path.id" = "{entry["id"]}"',
            f'parameters."path.fqn" = "{entry["fullyQualifiedName"]}"',
        ]
    return "\n".join(lines)


@pytest.fixture
def outside():
    """Stands for every other server, and for a proxy to them. It refuses all, and notes whom the proxy was to call."""

    class Refuse(BaseHTTPRequestHandler):
        def refuse(self):
            if not self.path.startswith("/"):
                server.proxied.append(self.path)
            self.send_error(403)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = do_CONNECT = refuse

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((HOST, 0), Refuse) as server:
        server.proxied = []
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def schemathesis():
    return tools.python_env("schemathesis") / "bin" / "schemathesis"


@pytest.mark.timeout(1200)
def test_no_request_gives_a_server_error(schemathesis, outside, start_tarn, tmp_path):
    addr = f"{HOST}:{outside.server_port}"
    url = f"http://{addr}"
    confined = {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",  # or the SDK would look for a managed identity
        "HTTP_PROXY": url,
        "HTTPS_PROXY": url,
        "NO_PROXY": HOST,
    }
    tarn = start_tarn(f"--allowed-hosts={addr}", "--log-level=warn", env=confined)
    tarn.create_topic("orders")
    tarn.enable_table("orders")
    Kafka(tarn.brokers).produce("orders", ['{"n": 1}'])
    tarn.wait_for_rows("orders", 1)
    (tmp_path / "schemathesis.toml").write_text(settings(tarn))

    flags = {
        "url": tarn.url,
        "header": f"Authorization: Bearer {tarn.key}",
        "checks": "not_a_server_error",
        "phases": "coverage,fuzzing",
        "max-examples": 25,
        "seed": 1,
        "max-redirects": 0,
        "request-timeout": 60,
        "suppress-health-check": "all",
        "generation-database": "none",
    }

    def run(*selection):
        options = [f"--{name}={value}" for name, value in flags.items()]
        command = [schemathesis, "run", f"{tarn.url}/tarn/v1/openapi.json", "--no-shrink", *options, *selection]
        assert subprocess.run(command, cwd=tmp_path).returncode == 0

    # Schemathesis finds its own key's id and revokes it, so that route comes last.
    revoke = "DELETE /tarn/v1/api-keys/{id}"
    # Left out: two streams that never end, and the second prefix of the /api/v1 routes.
    run(f"--exclude-name={revoke}", "--exclude-path-regex=^/tarn/v1/(events|commits)$|^/v1/")
    assert tarn.get("/tarn/v1/jobs"), "the key must have worked to the end"
    run(f"--include-name={revoke}")
    assert not outside.proxied
