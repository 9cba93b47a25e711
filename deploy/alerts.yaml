groups:
  - name: tarn
    rules:
      - alert: TarnLogDown
        expr: tarn_log_up == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} cannot reach the log in NATS."}
      - alert: TarnNoWorker
        expr: absent(tarn_worker_shards)
        for: 2m
        labels: {severity: page}
        annotations: {summary: "No worker is running, so no job runs and no table is written."}
      - alert: TarnProjectionBehind
        expr: tarn_projection_lag_messages > 1000
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.instance }} is behind the log, so its requests are slow."}
      - alert: TarnJobStuck
        expr: max(tarn_job_oldest_age_seconds) > 900
        labels: {severity: ticket}
        annotations: {summary: "A job has been open for 15 minutes. See: tarn job list --state retrying"}
      - alert: TarnServerErrors
        expr: sum(rate(tarn_http_request_duration_seconds_count{status=~"5.."}[5m])) > 0.05 * sum(rate(tarn_http_request_duration_seconds_count[5m]))
        for: 10m
        labels: {severity: page}
        annotations: {summary: "Over 5% of API requests fail."}
      - alert: TarnTableFailed
        expr: max by (cluster, topic) (tarn_table_failed) == 1
        for: 2m
        labels: {severity: page}
        annotations: {summary: "Table {{ $labels.topic }} needs a person. See: tarn table get {{ $labels.topic }}"}
      - alert: TarnTableStale
        expr: tarn_table_freshness_seconds > 900 unless tarn_table_suspended == 1
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "Table {{ $labels.topic }} is over 15 minutes behind its topic."}
      # A table that cannot be opened has no freshness.
      - alert: TarnTableWarning
        expr: max by (cluster, topic) (tarn_table_warnings) > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "Table {{ $labels.topic }} has a warning. See: tarn table get {{ $labels.topic }}"}
      - alert: TarnRecordsLost
        expr: increase(tarn_table_lost_offsets_total[15m]) > 0
        labels: {severity: page}
        annotations: {summary: "Kafka removed records of {{ $labels.topic }} before its table had read them."}
      - alert: TarnBadRecords
        expr: increase(tarn_table_skipped_records_total[1h]) > 0
        labels: {severity: ticket}
        annotations: {summary: "Table {{ $labels.topic }} is leaving out bad records."}
      - alert: TarnFormatFailing
        expr: tarn_table_failing_formats > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "The Delta log of {{ $labels.topic }} is behind its Iceberg table."}
