"""Iceberg's clients sign in to the REST catalog, each in its own way, and find what they expect."""

import json

import pytest
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import ForbiddenError, NoSuchTableError, OAuthError

from harness.api import CLUSTER
from harness.kafka import Kafka
from harness.readers import catalog, duckdb_connection

pytestmark = pytest.mark.quick


def test_clients_browse_and_read(start_tarn):
    tarn = start_tarn()
    for topic in ("sales.orders", "empty"):
        tarn.create_topic(topic)
        tarn.enable_table(topic)
    Kafka(tarn.brokers).produce("sales.orders", [json.dumps({"n": n}) for n in range(5)])
    tarn.wait_for_rows("sales.orders", 5)
    tarn.wait_for_phase("empty", "RUNNING")

    for client in (catalog(tarn), RestCatalog("tarn", uri=tarn.catalog_url, token=tarn.key)):
        assert client.list_namespaces() == [(CLUSTER,)]
        assert client.list_tables(CLUSTER) == [(CLUSTER, "empty"), (CLUSTER, "sales.orders")]
        assert client.table_exists((CLUSTER, "empty")) and not client.table_exists((CLUSTER, "absent"))
        assert client.load_table((CLUSTER, "empty")).scan().to_arrow().num_rows == 0
        with pytest.raises(NoSuchTableError):
            client.load_table((CLUSTER, "absent"))
        with pytest.raises(NotImplementedError):
            client.drop_table((CLUSTER, "empty"))
    only_refs = catalog(tarn, **{"snapshot-loading-mode": "refs"})
    assert only_refs.load_table((CLUSTER, "sales.orders")).scan().to_arrow().num_rows == 5

    key, secret = tarn.key.split(":", 1)
    for sign_in in (f"TOKEN '{tarn.key}'", f"CLIENT_ID '{key}', CLIENT_SECRET '{secret}'"):
        db = duckdb_connection()
        db.execute(f"ATTACH '' AS tarn (TYPE iceberg, ENDPOINT '{tarn.catalog_url}', {sign_in})")
        assert sorted(db.sql("SELECT name FROM (SHOW ALL TABLES)").fetchall()) == [("empty",), ("sales.orders",)]
        assert db.sql(f'SELECT sum(n) FROM tarn."{CLUSTER}"."sales.orders"').fetchone() == (10,)
        assert db.sql(f'SELECT count(*) FROM tarn."{CLUSTER}".empty').fetchone() == (0,)

    made = tarn.request("POST", "/tarn/v1/api-keys", {"role": "reader", "topic_prefixes": ["sales."]}).json()
    limited = RestCatalog("tarn", uri=tarn.catalog_url, credential=f"{made['id']}:{made['secret']}")
    assert limited.list_tables(CLUSTER) == [(CLUSTER, "sales.orders")]
    with pytest.raises(ForbiddenError):
        limited.load_table((CLUSTER, "empty"))
    with pytest.raises(OAuthError, match="invalid_client"):
        RestCatalog("tarn", uri=tarn.catalog_url, credential=f"{made['id']}:wrong")
