# Prometheus alerting rules for byleave. They need no label but `job` and `instance`, and add up
# the processes of each `namespace`, if there is one.
groups:
  - name: byleave
    rules:
      - alert: ByleaveAbsent
        expr: absent(byleave_ready)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No byleave process reports metrics.
          description: If byleave is down, every tool call is denied. Check its pods, then the scrape settings.

      - alert: ByleaveProcessDown
        expr: up == 0 and on (job, instance) last_over_time(byleave_ready[1d])
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "byleave at {{ $labels.instance }} does not answer."
          description: Its other replicas take its calls. Read its log for why it ended.

      - alert: ByleaveDatabaseUnreachable
        expr: byleave_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "byleave at {{ $labels.instance }} cannot use its database."
          description: A call that cannot be recorded is denied. Check PostgreSQL's connections and disk.

      - alert: ByleaveToolCallsFailing
        expr: |
          sum by (namespace) (rate(byleave_requests_total{rpc=~"byleave.v1.GatewayService/HandleHostEvent|byleave.v1.GatewayService/DecideToolCall", code=~"Unavailable|Internal|Unknown|DataLoss|DeadlineExceeded"}[5m]))
            / sum by (namespace) (rate(byleave_requests_total{rpc=~"byleave.v1.GatewayService/HandleHostEvent|byleave.v1.GatewayService/DecideToolCall"}[5m]))
            > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of agents' calls fail."
          description: Those calls are denied. Run `byleave validate`, and read the gateway's log.

      - alert: ByleaveToolCallsSlow
        expr: |
          histogram_quantile(0.95, sum by (namespace, le) (rate(byleave_request_seconds_bucket{rpc=~"byleave.v1.GatewayService/HandleHostEvent|byleave.v1.GatewayService/DecideToolCall"}[5m])))
            > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One in twenty of agents' calls takes over a second.
          description: Each decision waits for a commit. Check the database's disk, and any authorizer that a policy names.

      - alert: ByleaveCallsRefused
        expr: sum by (namespace) (rate(byleave_requests_total{rpc=~"byleave.v1.GatewayService/.*", code="ResourceExhausted"}[5m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The gateway refuses more than one call a second.
          description: It is overloaded, or someone is past their fair share. Add replicas, or find the caller with `byleave decisions`.

      - alert: ByleaveGateUnanswered
        expr: max by (namespace) (byleave_oldest_open_gate_seconds) > 4 * 3600
        for: 5m
        labels: { severity: info }
        annotations:
          summary: A question has waited for over four hours.
          description: Its agent stands still. `byleave inbox` lists it first.
