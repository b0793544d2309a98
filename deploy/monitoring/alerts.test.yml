# promtool test rules alerts.test.yml
# Each alert is silent at one time, and fires at another.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="hilum"}', values: 1x5 0x10}
    alert_rule_test:
      - {alertname: HilumDown, eval_time: 7m}
      - alertname: HilumDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, job: hilum}
            exp_annotations:
              summary: The node does not answer.
              description: Senders are being turned away. Start it, and read its log.
  - interval: 1m
    input_series:
      - {series: 'hilum_warm_workers', values: 2x5 0x10}
    alert_rule_test:
      - {alertname: HilumNoWorker, eval_time: 9m}
      - alertname: HilumNoWorker
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker is warm.
              description: Images are taken but not analysed. Read a worker's log.
  - interval: 1m
    input_series:
      - {series: 'hilum_oldest_series_age_seconds{state="queued"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: HilumSeriesWaiting, eval_time: 10m}
      - alertname: HilumSeriesWaiting
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical, state: queued}
            exp_annotations:
              summary: A series has been queued for over ten minutes.
              description: Check that the node and its workers reach the broker, or add workers.
  - interval: 1m
    input_series:
      - {series: 'hilum_oldest_series_age_seconds{state="waiting"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: HilumSeriesStuck, eval_time: 30m}
      - alertname: HilumSeriesStuck
        eval_time: 37m
        exp_alerts:
          - exp_labels: {severity: warning, state: waiting}
            exp_annotations:
              summary: A series has been waiting for over half an hour.
              description: hilum status says what it waits for.
  - interval: 1m
    input_series:
      - {series: 'hilum_series{state="failed"}', values: 3x5 4x90}
    alert_rule_test:
      - {alertname: HilumSeriesFailed, eval_time: 80m}
      - alertname: HilumSeriesFailed
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, state: failed}
            exp_annotations:
              summary: A series has failed within the hour.
              description: hilum status says why, and hilum retry tries again.
  - interval: 1m
    input_series:
      - {series: 'hilum_oldest_delivery_age_seconds{destination="PACS"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: HilumDestinationAway, eval_time: 10m}
      - alertname: HilumDestinationAway
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical, destination: PACS}
            exp_annotations:
              summary: Results have waited over ten minutes for PACS.
              description: The node keeps trying. hilum doctor tests the destination.
  - interval: 1m
    input_series:
      - {series: 'hilum_deliveries{destination="PACS",state="failed"}', values: 0x5 1x5}
    alert_rule_test:
      - {alertname: HilumDeliveriesFailed, eval_time: 4m}
      - alertname: HilumDeliveriesFailed
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, destination: PACS, state: failed}
            exp_annotations:
              summary: PACS has refused an object for good.
              description: hilum status says why. Mend that, and run hilum retry.
  - interval: 1m
    input_series:
      - {series: 'hilum_deliveries{destination="PACS",state="held"}', values: 0x5 1x90}
    alert_rule_test:
      - {alertname: HilumFlagsHeld, eval_time: 80m}
      - alertname: HilumFlagsHeld
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, destination: PACS, state: held}
            exp_annotations:
              summary: A flag for PACS was held within the hour.
              description: The worklist has not been told. hilum status says why.
  - interval: 1m
    input_series:
      - {series: 'hilum_turnaround_seconds_bucket{destination="PACS",le="120.0"}', values: 0+1x30 30x40}
      - {series: 'hilum_turnaround_seconds_bucket{destination="PACS",le="300.0"}', values: 0+1x71}
      - {series: 'hilum_turnaround_seconds_bucket{destination="PACS",le="+Inf"}', values: 0+1x71}
    alert_rule_test:
      - {alertname: HilumSlow, eval_time: 30m}
      - alertname: HilumSlow
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, destination: PACS}
            exp_annotations:
              summary: One result in twenty takes over two minutes to reach PACS.
              description: The dashboard shows which stage is slow.
  - interval: 1m
    input_series:
      - {series: 'hilum_disk_free_bytes{disk="spool"}', values: 3e9x5 1e9x5}
      - {series: 'hilum_disk_reserve_bytes', values: 2e9x11}
    alert_rule_test:
      - {alertname: HilumRefusingImages, eval_time: 4m}
      - alertname: HilumRefusingImages
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The spool's disk is so low that images are refused.
              description: Free some space, or lower keep_days.
  - interval: 1m
    input_series:
      - {series: 'hilum_disk_free_bytes{disk="ledger"}', values: 20x5 5x30}
      - {series: 'hilum_disk_size_bytes{disk="ledger"}', values: 100x36}
    alert_rule_test:
      - {alertname: HilumDiskLow, eval_time: 15m}
      - alertname: HilumDiskLow
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, disk: ledger}
            exp_annotations:
              summary: Less than a tenth of the ledger's disk is free.
              description: Enlarge it, or lower keep_days.
  - interval: 1m
    input_series:
      - {series: 'hilum_loop_errors_total{loop="coordinator"}', values: 0 0 1 1 1 1+30x5}
    alert_rule_test:
      - {alertname: HilumLoopFailing, eval_time: 4m}
      - alertname: HilumLoopFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, loop: coordinator}
            exp_annotations:
              summary: The coordinator keeps failing.
              description: The log has the place of the error.
  - interval: 1m
    input_series:
      - {series: 'hilum_worker_process_start_time_seconds{worker="1"}', values: 1x5 2x5 3+1x5}
    alert_rule_test:
      - {alertname: HilumWorkerRestarting, eval_time: 10m}
      - alertname: HilumWorkerRestarting
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, worker: "1"}
            exp_annotations:
              summary: A worker has been replaced over three times in half an hour.
              description: It may be running out of memory. Read its log.
  - interval: 1m
    input_series:
      - {series: 'process_open_fds{job="hilum"}', values: 100x5 900x10}
      - {series: 'process_max_fds{job="hilum"}', values: 1024x16}
    alert_rule_test:
      - {alertname: HilumHandlesLow, eval_time: 8m}
      - alertname: HilumHandlesLow
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, job: hilum}
            exp_annotations:
              summary: A process has used most of its file handles.
              description: Raise its limit. If the number only ever grows, report it.
  - interval: 1m
    input_series:
      - {series: 'hilum_metrics_complete{part="ledger"}', values: 0x40}
    alert_rule_test:
      - {alertname: HilumMetricsIncomplete, eval_time: 20m}
      - alertname: HilumMetricsIncomplete
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, part: ledger}
            exp_annotations:
              summary: The metrics of the ledger are missing.
              description: Alerts that rest on them cannot fire. Read the node's log.
