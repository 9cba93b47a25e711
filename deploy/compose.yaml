# Tarn with all that it needs, on one machine. Set the five variables below, then:
#   docker compose -f deploy/compose.yaml up --build
name: tarn

x-nats: &nats
  image: nats:2.15.3
  command: [--config, /etc/nats/tarn.conf]
  restart: unless-stopped

# NATS reads each of these as a value of its own syntax, hence the inner quotes.
x-nats-environment: &nats-environment
  NATS_LISTEN: '"0.0.0.0:4222"'
  NATS_MONITOR: '"0.0.0.0:8222"'
  NATS_CLUSTER_LISTEN: '"0.0.0.0:6222"'
  NATS_ROUTES: >-
    ["nats://route:${NATS_TARN_PASSWORD}@nats-1:6222",
    "nats://route:${NATS_TARN_PASSWORD}@nats-2:6222",
    "nats://route:${NATS_TARN_PASSWORD}@nats-3:6222"]
  NATS_STORE: '"/data"'
  NATS_TARN_PASSWORD: '"${NATS_TARN_PASSWORD:?letters and digits}"'
  NATS_SUBSCRIBER_PASSWORD: '"${NATS_SUBSCRIBER_PASSWORD:?letters and digits}"'

x-tarn: &tarn
  build: {context: .., dockerfile: deploy/Dockerfile}
  volumes: [./tarn.yaml:/etc/tarn/tarn.yaml:ro]
  depends_on: [kafka, nats-1, nats-2, nats-3, bucket]
  restart: unless-stopped
  stop_grace_period: 30s

x-tarn-environment: &tarn-environment
  TARN_CONFIG: /etc/tarn/tarn.yaml
  TARN_HTTP_ADDR: 0.0.0.0:8080
  TARN_LOG_FORMAT: json
  TARN_NATS_URL: nats://tarn:${NATS_TARN_PASSWORD}@nats-1:4222,nats://tarn:${NATS_TARN_PASSWORD}@nats-2:4222,nats://tarn:${NATS_TARN_PASSWORD}@nats-3:4222
  TARN_NATS_REPLICAS: "3"
  TARN_NATS_MONITOR_URLS: http://nats-1:8222,http://nats-2:8222,http://nats-3:8222
  TARN_SECRET_KEY: ${TARN_SECRET_KEY:?32 characters or more}
  TARN_WAREHOUSE: s3://warehouse/tables
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ACCESS_KEY_ID: tarn
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?any text}
  AWS_REGION: us-east-1

services:
  api:
    <<: *tarn
    command: [api]
    environment:
      <<: *tarn-environment
      TARN_ADMIN_KEY: ${TARN_ADMIN_KEY:?KEY:SECRET}
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *tarn
    command: [worker]
    environment: *tarn-environment
    deploy: {replicas: 2}

  gateway:
    <<: *tarn
    command: [gateway]
    environment:
      <<: *tarn-environment
      TARN_GATEWAY_ADDR: 0.0.0.0:6969
      TARN_GATEWAY_ADVERTISED_ADDR: 127.0.0.1:6969
    ports: ["127.0.0.1:6969:6969"]

  nats-1:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-1}
    volumes: [./nats.conf:/etc/nats/tarn.conf:ro, nats-1:/data]
  nats-2:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-2}
    volumes: [./nats.conf:/etc/nats/tarn.conf:ro, nats-2:/data]
  nats-3:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: nats-3}
    volumes: [./nats.conf:/etc/nats/tarn.conf:ro, nats-3:/data]

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:19093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    ports: ["127.0.0.1:9092:9092"]
    volumes: [kafka:/var/lib/kafka/data]

  s3:
    image: chrislusf/seaweedfs:4.18
    command: [server, -dir=/data, -s3, -master.telemetry=false]
    environment:
      AWS_ACCESS_KEY_ID: tarn
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY}
    ports: ["127.0.0.1:8333:8333"]
    volumes: [s3:/data]

  bucket:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [sh, -c, "echo 's3.bucket.create -name warehouse' | weed shell -master=s3:9333"]
    depends_on: [s3]
    restart: on-failure

volumes: {nats-1: {}, nats-2: {}, nats-3: {}, kafka: {}, s3: {}}
