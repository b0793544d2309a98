# They expect the node to be scraped as the job hilum. alerts.test.yml tests each.
groups:
  - name: hilum
    rules:
      - alert: HilumDown
        expr: up{job="hilum"} == 0 or absent(up{job="hilum"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The node does not answer.
          description: Senders are being turned away. Start it, and read its log.
      - alert: HilumNoWorker
        expr: hilum_warm_workers == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is warm.
          description: Images are taken but not analysed. Read a worker's log.
      - alert: HilumSeriesWaiting
        expr: hilum_oldest_series_age_seconds{state="queued"} > 600
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A series has been queued for over ten minutes.
          description: Check that the node and its workers reach the broker, or add workers.
      - alert: HilumSeriesStuck
        expr: hilum_oldest_series_age_seconds{state!="queued"} > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A series has been {{ $labels.state }} for over half an hour.
          description: hilum status says what it waits for.
      - alert: HilumSeriesFailed
        expr: hilum_series{state="failed"} > min_over_time(hilum_series{state="failed"}[1h])
        labels: {severity: warning}
        annotations:
          summary: A series has failed within the hour.
          description: hilum status says why, and hilum retry tries again.
      - alert: HilumDestinationAway
        expr: hilum_oldest_delivery_age_seconds > 600
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Results have waited over ten minutes for {{ $labels.destination }}.
          description: The node keeps trying. hilum doctor tests the destination.
      - alert: HilumDeliveriesFailed
        expr: hilum_deliveries{state="failed"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.destination }} has refused an object for good."
          description: hilum status says why. Mend that, and run hilum retry.
      - alert: HilumFlagsHeld
        expr: hilum_deliveries{state="held"} > min_over_time(hilum_deliveries{state="held"}[1h])
        labels: {severity: warning}
        annotations:
          summary: A flag for {{ $labels.destination }} was held within the hour.
          description: The worklist has not been told. hilum status says why.
      - alert: HilumSlow
        expr: histogram_quantile(0.95, rate(hilum_turnaround_seconds_bucket[30m])) > 120
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One result in twenty takes over two minutes to reach {{ $labels.destination }}.
          description: The dashboard shows which stage is slow.
      - alert: HilumRefusingImages
        expr: hilum_disk_free_bytes{disk="spool"} < ignoring(disk) hilum_disk_reserve_bytes
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The spool's disk is so low that images are refused.
          description: Free some space, or lower keep_days.
      - alert: HilumDiskLow
        expr: hilum_disk_free_bytes / hilum_disk_size_bytes < 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Less than a tenth of the {{ $labels.disk }}'s disk is free.
          description: Enlarge it, or lower keep_days.
      - alert: HilumLoopFailing
        expr: increase(hilum_loop_errors_total[5m]) > 10
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.loop }} keeps failing.
          description: The log has the place of the error.
      - alert: HilumWorkerRestarting
        expr: changes(hilum_worker_process_start_time_seconds[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: A worker has been replaced over three times in half an hour.
          description: It may be running out of memory. Read its log.
      - alert: HilumHandlesLow
        expr: process_open_fds{job=~"hilum.*"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A process has used most of its file handles.
          description: Raise its limit. If the number only ever grows, report it.
      - alert: HilumMetricsIncomplete
        expr: hilum_metrics_complete == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The metrics of the {{ $labels.part }} are missing.
          description: Alerts that rest on them cannot fire. Read the node's log.
