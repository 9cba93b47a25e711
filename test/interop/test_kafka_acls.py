"""The Kafka ACLs that docs/permissions.md lists are enough on a real broker."""

import json

from confluent_kafka import ConsumerGroupTopicPartitions
from confluent_kafka.admin import AclBinding, AclBindingFilter

from harness.kafka import run_kafka
from harness.wait import TIMEOUT, wait_for

EVERYONE = "User:ANONYMOUS"
AUTHORIZER = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
}


def allow(kind, name, operations, pattern="LITERAL", principal=EVERYONE):
    return [AclBinding(kind, name, pattern, principal, "*", operation, "ALLOW") for operation in operations.split()]


def restrict(kafka, granted):
    """Leaves only these ACLs, and what the broker and this function need as the same principal."""
    own = allow("BROKER", "kafka-cluster", "ALTER CLUSTER_ACTION") + allow("TOPIC", "__consumer_offsets", "CREATE")
    closed = allow("TOPIC", "*", "ALL", principal="User:nobody") + allow("GROUP", "*", "ALL", principal="User:nobody")
    bindings = own + closed + granted
    for created in kafka.admin.create_acls(bindings).values():
        created.result(TIMEOUT)
    everything = AclBindingFilter("ANY", None, "ANY", None, None, "ANY", "ANY")
    wait_for("the ACLs", lambda: len(kafka.admin.describe_acls(everything).result(TIMEOUT)) == len(bindings))


def test_the_least_acls(start_tarn, tmp_path):
    with run_kafka(tmp_path, properties=AUTHORIZER) as kafka:
        for topic in ("orders", "unreadable"):
            kafka.create_topic(topic)
            kafka.produce(topic, [json.dumps({"n": 1}), "{broken"])
        restrict(
            kafka,
            allow("TOPIC", "orders", "READ DESCRIBE_CONFIGS")
            + allow("TOPIC", "unreadable", "DESCRIBE DESCRIBE_CONFIGS")
            + allow("TOPIC", "error_log", "WRITE CREATE")
            + allow("GROUP", "tarn-", "READ DELETE", "PREFIXED")
            + allow("TOPIC", "made.", "CREATE DESCRIBE_CONFIGS ALTER ALTER_CONFIGS DELETE", "PREFIXED"),
        )
        tarn = start_tarn(brokers=kafka.bootstrap)

        tarn.enable_table("orders", config={"error_handling": {"mode": "LOG"}})
        progress = tarn.wait_for_rows("orders", 1)
        assert int(progress["skipped_records"]) == 1
        group = progress["consumer_group"]

        def mirrored():
            offsets = kafka.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group]
            return [partition.offset for partition in offsets.result(TIMEOUT).topic_partitions]

        wait_for("the group's offset", mirrored, lambda offsets: offsets == [2])
        tarn.delete_table("orders")
        wait_for("the group's removal", mirrored, lambda offsets: offsets == [])

        tarn.enable_table("unreadable")
        assert "denies access" in tarn.wait_for_phase("unreadable", "FAILED")["status"]["error_message"]

        tarn.create_topic("made.one")
        route = "/kafka/v3/clusters/lkc-local/topics/made.one"
        tarn.finish(tarn.request("PATCH", route, {"partitions_count": 2}))
        tarn.finish(
            tarn.request("POST", f"{route}/configs:alter", {"data": [{"name": "retention.ms", "value": "1000"}]})
        )
        tarn.finish(tarn.request("DELETE", route))
