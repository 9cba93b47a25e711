"""Managing topics on real Kafka, and reaching a broker that asks who is there."""

import base64
import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ScramCredentialInfo, ScramMechanism
from confluent_kafka.admin import UserScramCredentialUpsertion as ScramUser

from harness.kafka import run_kafka
from harness.process import HOST, free_addr
from harness.wait import TIMEOUT, wait_for


@pytest.mark.quick
def test_a_topics_life(tarn, kafka, topic):
    route = f"/topics/{topic}"
    for refused in ({"replication_factor": 3}, {"custom_configs": {"property1": "x"}}):
        for query in ("", "?dry_run=true"):
            answer = tarn.request("POST", "/topics" + query, {"topic_name": topic, **refused}, expect=422).json()
            assert answer["detail"][0]["loc"] == ["body", *refused]
    # Kafka writes both of these its own way, which is no drift.
    configs = {"min.cleanable.dirty.ratio": "0.50", "cleanup.policy": "compact, delete"}
    tarn.request("POST", "/topics", {"topic_name": topic, "custom_configs": configs}, expect=201)
    tarn.request("POST", "/topics", {"topic_name": topic}, expect=409)
    tarn.request("PUT", route, {"payload": {"partition_count": 3, "retention_ms": 5000}}, expect=200)
    wait_for("three partitions", lambda: len(kafka.partitions(topic)) == 3)
    wait_for("no drift", lambda: tarn.get(route), lambda t: t["drift"] == [] and t["partition_count"] == 3)

    entry = ConfigEntry("retention.ms", "6000", incremental_operation=AlterConfigOpType.SET)
    for done in kafka.admin.incremental_alter_configs(
        [ConfigResource("topic", topic, incremental_configs=[entry])]
    ).values():
        done.result(TIMEOUT)
    events = f"/tarn/v1/events?resource={topic}&type=tarn.topic.drifted"
    (drifted,) = wait_for("the drift's event", lambda: tarn.get(events)["data"])
    assert drifted["data"]["drift"] == ["retention.ms is 6000, not 5000"]

    settings = tarn.get(f"/kafka/v3/clusters/lkc-local/topics/{topic}/configs")["data"]
    assert {s["name"] for s in settings if s["source"] == "DYNAMIC_TOPIC_CONFIG"} == {*configs, "retention.ms"}
    tarn.request("DELETE", route, expect=200)
    tarn.request("POST", "/topics", {"topic_name": topic}, expect=201)
    wait_for("the new topic", lambda: len(kafka.partitions(topic)) == 1)


class TokenServer(BaseHTTPRequestHandler):
    """Issues the unsigned tokens that Kafka's default validator takes."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        parts = ({"alg": "none"}, {"sub": "tarn", "iat": time.time() - 60, "exp": time.time() + 3600})
        token = "".join(
            base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts
        )
        signed_in = self.headers["Authorization"] == "Basic " + base64.b64encode(b"tarn:s3cret").decode()
        self.send_response(200 if signed_in else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": token, "expires_in": 3600}).encode())


def certificate(folder, name):
    """A certificate for HOST that is its own root, and a file with both it and its key."""
    cert, key, both = (folder / f"{name}.{kind}" for kind in ("crt", "key", "pem"))
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
    command += ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    both.write_text(key.read_text() + cert.read_text())
    return str(cert), str(both)


def test_tls_and_sasl_mechanisms(tmp_path, start_tarn):
    secured, mutual, login = free_addr(), free_addr(), "org.apache.kafka.common.security.{} required {};"
    (broker_cert, broker_pair), (tarn_cert, tarn_pair), (_, stranger_pair) = (
        certificate(tmp_path, name) for name in ("broker", "tarn", "stranger")
    )
    properties = {
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURED:SASL_SSL,MUTUAL:SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": broker_pair,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": tarn_cert,
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.secured.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
        "listener.name.secured.plain.sasl.jaas.config": login.format("plain.PlainLoginModule", 'user_tarn="s3cret"'),
        "listener.name.secured.scram-sha-512.sasl.jaas.config": login.format("scram.ScramLoginModule", ""),
        "listener.name.secured.oauthbearer.sasl.jaas.config": login.format(
            "oauthbearer.OAuthBearerLoginModule", 'unsecuredLoginStringClaim_sub="broker"'
        ),
    }

    def start(brokers, **cluster):
        config = tmp_path / "tarn.yaml"
        config.write_text(json.dumps({"clusters": [cluster]}))
        return start_tarn(f"--config={config}", brokers=brokers)

    def keeps_a_table(tarn, topic):
        tarn.create_topic(topic)
        kafka.produce(topic, ['{"a": 1}'])
        tarn.enable_table(topic)
        tarn.wait_for_rows(topic, 1)

    with (
        run_kafka(tmp_path, properties=properties, listener=f"SECURED://{secured},MUTUAL://{mutual}") as kafka,
        HTTPServer((HOST, 0), TokenServer) as tokens,
    ):
        threading.Thread(target=tokens.serve_forever, daemon=True).start()
        user = ScramUser("tarn", ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096), b"s3cret")
        kafka.admin.alter_user_scram_credentials([user])["tarn"].result(TIMEOUT)
        tls, password = {"ca_file": broker_cert}, {"username": "tarn", "password": "s3cret"}
        grant = {"token_url": f"http://{HOST}:{tokens.server_port}", "client_id": "tarn", "client_secret": "s3cret"}
        for mechanism, sasl in {"PLAIN": password, "OAUTHBEARER": grant, "SCRAM-SHA-512": password}.items():
            keeps_a_table(start(secured, tls=tls, sasl={"mechanism": mechanism, **sasl}), mechanism)
        tokens.shutdown()

        keeps_a_table(start(mutual, tls=tls | {"cert_file": tarn_pair, "key_file": tarn_pair}), "mutual")
        for refused in (tls, tls | {"cert_file": stranger_pair, "key_file": stranger_pair}):
            assert "Kafka lkc-local: waiting" in start(mutual, tls=refused).request("GET", "/readyz").text
