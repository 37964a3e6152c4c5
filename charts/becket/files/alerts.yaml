groups:
  - name: becket
    rules:
      - alert: BecketHasNoLeader
        expr: absent(becket_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No instance of becket leads, so nothing is applied or repaired.
          description: Check that becket runs and can reach the API server.
      - alert: BecketPassOverdue
        expr: time() - becket_last_pass_timestamp_seconds > 1800 and becket_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: becket has finished no periodic pass for half an hour.
          description: Read the log of {{ $labels.instance }}. With a longer --resync, raise this rule's limit.
      - alert: BecketResourcesFailing
        expr: sum by (job, kind, reason) (becket_resources{state="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} fail with {{ $labels.reason }}."
          description: "`becket status` names them and gives the cause."
      - alert: BecketResourcesStuck
        expr: sum by (job, kind, reason) (becket_resources{state="pending",reason!~"Held|Suspended|FileSkipped|FileGone|LeftToServer"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} have waited an hour with {{ $labels.reason }}."
          description: "`becket status` says what they wait for."
      - alert: BecketResourcesUnhealthy
        expr: sum by (job, kind) (becket_resource_health{health=~"unhealthy|progressing"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} have objects or pods that are not healthy."
          description: "`becket status` names them and gives the cause."
      - alert: BecketLeftPaused
        # The range carries the alert over a restart of becket.
        expr: max by (job, kind, cause) (max_over_time(becket_paused_resources[15m])) > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.cause }} of kind {{ $labels.kind }} has stood for a day."
          description: "`becket status` names it, and `becket resume` ends it."
      - alert: BecketSourceFailing
        expr: becket_source_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.url }} cannot be fetched or is refused, so no change reaches the cluster."
          description: "`becket status` gives the cause. What is applied is still repaired."
      - alert: BecketKeepsReinstalling
        expr: sum by (job) (increase(becket_events_total{reason=~"Reinstalled|Replaced"}[1h])) > 3
        labels: {severity: warning}
        annotations:
          summary: becket has deleted and recreated objects more than three times in an hour.
          description: Something keeps making a change that no patch can undo. The Events name the objects.
      - alert: BecketApiErrors
        expr: |
          sum by (job) (rate(becket_api_requests_total{code=~"0|429|5.."}[10m]))
            / sum by (job) (rate(becket_api_requests_total[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a quarter of becket's requests to the API server fail.
          description: Check the API server, its webhooks and its aggregated APIs.
