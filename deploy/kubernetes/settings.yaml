apiVersion: v1
kind: ConfigMap
metadata:
  name: tarn-settings
data:
  TARN_CONFIG: /etc/tarn/tarn.yaml
  TARN_HTTP_ADDR: 0.0.0.0:8080
  TARN_LOG_FORMAT: json
  TARN_NATS_REPLICAS: "3"
  TARN_WAREHOUSE: s3://your-bucket/tables
