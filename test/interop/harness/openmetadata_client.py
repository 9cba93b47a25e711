"""Drives OpenMetadata's own SDK. It runs in that SDK's environment, not the tests': see test_openmetadata.py."""

import json
import sys

from metadata.generated.schema.api.classification.createClassification import CreateClassificationRequest
from metadata.generated.schema.api.classification.createTag import CreateTagRequest
from metadata.generated.schema.api.data.createTopic import CreateTopicRequest
from metadata.generated.schema.api.domains.createDomain import CreateDomainRequest
from metadata.generated.schema.api.services.createMessagingService import CreateMessagingServiceRequest
from metadata.generated.schema.api.teams.createTeam import CreateTeamRequest
from metadata.generated.schema.api.teams.createUser import CreateUserRequest
from metadata.generated.schema.entity.data.topic import Topic, TopicSampleData
from metadata.generated.schema.type.basic import Markdown
from metadata.generated.schema.type.entityReference import EntityReference
from metadata.generated.schema.type.entityReferenceList import EntityReferenceList
from metadata.generated.schema.type.tagLabel import TagLabel
from metadata.sdk import configure
from metadata.sdk.entities.base import BaseEntity
from metadata.workflow.metadata import MetadataWorkflow

SCHEMA = {"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"}]}


class Topics(BaseEntity[Topic, CreateTopicRequest]):
    """The SDK's documentation has this class, and the SDK does not."""

    @classmethod
    def entity_type(cls):
        return Topic


def ingest(url, key, service, brokers, registry_url):
    connection = {"type": "Kafka", "bootstrapServers": brokers, "schemaRegistryURL": registry_url}
    source = {"type": "MessagingMetadata", "generateSampleData": True, "markDeletedTopics": True}
    server = {"hostPort": f"{url}/api", "authProvider": "openmetadata", "securityConfig": {"jwtToken": key}}
    workflow = MetadataWorkflow.create(
        {
            "source": {
                "type": "kafka",
                "serviceName": service,
                "serviceConnection": {"config": connection},
                "sourceConfig": {"config": source},
            },
            "sink": {"type": "metadata-rest", "config": {}},
            "workflowConfig": {"openMetadataServerConfig": server},
        }
    )
    workflow.execute()
    workflow.stop()
    failures = [failure for step in workflow.workflow_steps() for failure in step.get_status().failures]
    assert not failures, failures


def describe(url, key):
    """Brings one entry to a fixed description. A second call has nothing to change."""
    metadata = configure(host=f"{url}/api", jwt_token=key).ometa
    config = {"type": "Kafka", "bootstrapServers": "127.0.0.1:9", "saslPassword": "hush"}
    service = metadata.create_or_update(
        CreateMessagingServiceRequest(name="sdk", serviceType="Kafka", connection={"config": config})
    )
    assert "hush" not in service.connection.config.saslPassword.get_secret_value()
    user = metadata.create_or_update(CreateUserRequest(name="ada", email="ada@example.com"))
    metadata.create_or_update(CreateTeamRequest(name="data", teamType="Group"))
    metadata.create_or_update(CreateDomainRequest(name="Sales", description="", domainType="Aggregate"))
    metadata.create_or_update(CreateClassificationRequest(name="Tier", description=""))
    metadata.create_or_update(CreateTagRequest(name="Gold", classification="Tier", description=""))

    schema = {"schemaType": "Avro", "schemaText": json.dumps(SCHEMA)}
    made = Topics.create(
        CreateTopicRequest(name="orders.v1", service="sdk", partitions=3, messageSchema=schema, domains=["Sales"])
    )
    assert made.messageSchema.schemaFields[0].children[0].name.root == "id"
    topic = Topics.retrieve_by_name('sdk."orders.v1"', fields=["*"])
    topic.description = Markdown("What customers have ordered.")
    Topics.update(topic)
    topic = metadata.get_by_id(Topic, made.id, fields=["*"])
    wanted = topic.model_copy(deep=True)
    wanted.owners = (
        topic.owners if topic.owners.root else EntityReferenceList([EntityReference(id=user.id, type="user")])
    )
    wanted.tags = [TagLabel(tagFQN="Tier.Gold", source="Classification", labelType="Manual", state="Confirmed")]
    metadata.patch(Topic, topic, wanted)
    metadata.ingest_topic_sample_data(topic, TopicSampleData(messages=['{"id": 1}']))
    assert metadata.get_entity_version(Topic, made.id, "0.1").description is None


def life_cycle(url, key):
    metadata = configure(host=f"{url}/api", jwt_token=key).ometa
    made = [Topics.create(CreateTopicRequest(name=f"brief-{n}", service="sdk", partitions=1)) for n in range(3)]
    listed = metadata.list_all_entities(Topic, limit=2, params={"service": "sdk"})
    assert [topic.name.root for topic in listed] == ["brief-0", "brief-1", "brief-2", "orders.v1"]
    first = str(made[0].id.root)
    Topics.delete(first)
    assert metadata.get_by_id(Topic, first) is None
    assert Topics.restore(first).version.root == 0.3
    assert len(metadata.get_list_entity_versions(first, Topic).versions) == 3
    for topic in made:
        Topics.delete(str(topic.id.root), hard_delete=True)
    assert metadata.get_by_name(Topic, "sdk.brief-1") is None


if __name__ == "__main__":
    for name, *arguments in json.loads(sys.argv[1]):
        {"ingest": ingest, "describe": describe, "life_cycle": life_cycle}[name](*arguments)
