# For `promtool test rules`: each alert stays quiet, and then fires.
rule_files: [../../deploy/helm/byleave/files/alerts.yaml]
tests:
  - name: a busy, healthy server beside another program that is down
    interval: 1m
    input_series:
      - { series: 'up{job="pods", instance="a"}', values: 1x30 }
      - { series: 'up{job="pods", instance="other"}', values: 0x30 }
      - { series: 'byleave_ready{job="pods", instance="a"}', values: 1x10 0 1x20 }
      - { series: 'byleave_requests_total{rpc="byleave.v1.GatewayService/HandleHostEvent", code="Ok"}', values: 0+1000x30 }
      - { series: 'byleave_requests_total{rpc="byleave.v1.GatewayService/HandleHostEvent", code="Unavailable"}', values: 0+40x30 }
      - { series: 'byleave_requests_total{rpc="byleave.v1.GatewayService/HandleHostEvent", code="Unauthenticated"}', values: 0+100x30 }
      - { series: 'byleave_requests_total{rpc="byleave.v1.GatewayService/HandleHostEvent", code="ResourceExhausted"}', values: 0+50x30 }
      - { series: 'byleave_request_seconds_bucket{rpc="byleave.v1.GatewayService/HandleHostEvent", le="1"}', values: 0+97x30 }
      - { series: 'byleave_request_seconds_bucket{rpc="byleave.v1.GatewayService/HandleHostEvent", le="5"}', values: 0+100x30 }
      - { series: 'byleave_request_seconds_bucket{rpc="byleave.v1.GatewayService/HandleHostEvent", le="+Inf"}', values: 0+100x30 }
      # A wait is long on purpose.
      - { series: 'byleave_request_seconds_bucket{rpc="byleave.v1.GatewayService/Wait", le="1"}', values: 0x30 }
      - { series: 'byleave_request_seconds_bucket{rpc="byleave.v1.GatewayService/Wait", le="5"}', values: 0+900x30 }
      - { series: 'byleave_request_seconds_bucket{rpc="byleave.v1.GatewayService/Wait", le="+Inf"}', values: 0+900x30 }
      - { series: byleave_oldest_open_gate_seconds, values: 10000+60x30 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: [] }

  - name: the database goes, and then the process
    interval: 1m
    input_series:
      - { series: 'up{job="pods", instance="a"}', values: 1x9 0x20 }
      - { series: 'byleave_ready{job="pods", instance="a"}', values: 1x4 0x4 stale }
    alert_rule_test:
      - { alertname: ByleaveDatabaseUnreachable, eval_time: 6m }
      - alertname: ByleaveDatabaseUnreachable
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, job: pods, instance: a }
            exp_annotations:
              summary: byleave at a cannot use its database.
              description: A call that cannot be recorded is denied. Check PostgreSQL's connections and disk.
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 14m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="ByleaveAbsent"}', value: 1 }
          - { labels: '{alertname="ByleaveProcessDown"}', value: 1 }

  - name: one installation of two is in trouble
    interval: 1m
    input_series:
      - { series: byleave_ready, values: 1x30 }
      - { series: 'byleave_requests_total{namespace="fine", rpc="byleave.v1.GatewayService/DecideToolCall", code="Ok"}', values: 0+90000x30 }
      - { series: 'byleave_requests_total{namespace="team", rpc="byleave.v1.GatewayService/DecideToolCall", code="Ok"}', values: 0+800x30 }
      - { series: 'byleave_requests_total{namespace="team", rpc="byleave.v1.GatewayService/HandleHostEvent", code="Unavailable"}', values: 0+100x30 }
      - { series: 'byleave_requests_total{namespace="team", rpc="byleave.v1.GatewayService/HandleHostEvent", code="ResourceExhausted"}', values: 0+100x30 }
      - { series: 'byleave_request_seconds_bucket{namespace="team", rpc="byleave.v1.GatewayService/HandleHostEvent", le="1"}', values: 0+90x30 }
      - { series: 'byleave_request_seconds_bucket{namespace="team", rpc="byleave.v1.GatewayService/HandleHostEvent", le="5"}', values: 0+100x30 }
      - { series: 'byleave_request_seconds_bucket{namespace="team", rpc="byleave.v1.GatewayService/HandleHostEvent", le="+Inf"}', values: 0+100x30 }
      - { series: 'byleave_oldest_open_gate_seconds{namespace="team", instance="a"}', values: 14000+60x30 }
      - { series: 'byleave_oldest_open_gate_seconds{namespace="team", instance="b"}', values: 14000+60x30 }
    alert_rule_test:
      - alertname: ByleaveToolCallsFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, namespace: team }
            exp_annotations:
              summary: 10% of agents' calls fail.
              description: Those calls are denied. Run `byleave validate`, and read the gateway's log.
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: [] }
      - expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="ByleaveToolCallsFailing", namespace="team"}', value: 1 }
          - { labels: '{alertname="ByleaveToolCallsSlow", namespace="team"}', value: 1 }
          - { labels: '{alertname="ByleaveCallsRefused", namespace="team"}', value: 1 }
          - { labels: '{alertname="ByleaveGateUnanswered", namespace="team"}', value: 1 }
