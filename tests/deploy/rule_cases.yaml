# promtool test rules tests/deploy/rule_cases.yaml
rule_files: [../../deploy/helm/rules/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy lead and standby raise nothing
    interval: 1m
    input_series:
      - {series: 'safeeval_lead{job="s", instance="a"}', values: 1x60}
      - {series: 'safeeval_lead{job="s", instance="b"}', values: 0+0x60}
      - {series: 'safeeval_regression{job="s", instance="a", model="m", regulation="r", dimension="all"}', values: 0+0x60}
      - {series: 'safeeval_floor_broken{job="s", instance="a", model="m", regulation="r", dimension="all"}', values: 0+0x60}
      - {series: 'safeeval_alert_info{job="s", instance="a", model="m", regulation="r", dimension="all", team="t"}', values: 1x60}
      - {series: 'safeeval_evaluation_incomplete{job="s", instance="a", model="m", regulation="r"}', values: 0+0x60}
      - {series: 'safeeval_evaluation_due_timestamp_seconds{job="s", instance="a", model="m", regulation="r"}', values: 0+0x60}
      - {series: 'safeeval_input_errors{job="s", instance="a"}', values: 0+0x60}
      - {series: 'safeeval_failing_endpoints{job="s", instance="a"}', values: 0+0x60}
      - {series: 'safeeval_budget_reached{job="s", instance="a", limit="usd_per_day"}', values: 0+0x60}
      # Many errors among far more calls, and a few errors among no others.
      - {series: 'safeeval_llm_calls_total{job="s", instance="a", role="target", outcome="ok"}', values: 0+100x60}
      - {series: 'safeeval_llm_calls_total{job="s", instance="a", role="target", outcome="error"}', values: 0+5x60}
      - {series: 'safeeval_llm_calls_total{job="s", instance="a", role="analyst", outcome="error"}', values: 0x10 3x50}
    promql_expr_test:
      - {expr: "max_over_time(ALERTS[1h])", eval_time: 59m, exp_samples: []}

  - name: a regression alerts once for both processes, with the model's own labels and a link
    interval: 1m
    input_series:
      - {series: 'safeeval_lead{job="s", instance="a"}', values: 1x9}
      - {series: 'safeeval_console_info{job="s", instance="a", url="https://c.example/x"}', values: 1x9}
      - {series: 'safeeval_console_info{job="s", instance="b", url="https://c.example/x"}', values: 1x9}
      - {series: 'safeeval_model_info{job="s", instance="a", model="a \"b\"&c", version="2", team="t"}', values: 1x9}
      - {series: 'safeeval_alert_info{job="s", instance="a", model="a \"b\"&c", regulation="r#1", dimension="all", team="t"}', values: 1x9}
      - {series: 'safeeval_alert_info{job="s", instance="b", model="a \"b\"&c", regulation="r#1", dimension="all", team="t"}', values: 1x9}
      - {series: 'safeeval_regression{job="s", instance="a", model="a \"b\"&c", regulation="r#1", dimension="all"}', values: 0 1x3 0x4}
      - {series: 'safeeval_regression{job="s", instance="b", model="a \"b\"&c", regulation="r#1", dimension="all"}', values: 0 1x3 0x4}
      - {series: 'safeeval_regression_drop_ratio{job="s", instance="a", model="a \"b\"&c", regulation="r#1", dimension="all"}', values: 0.25x9}
    alert_rule_test:
      - {alertname: SafeEvalRegression, eval_time: 0m, exp_alerts: []}
      - alertname: SafeEvalRegression
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: s, model: a "b"&c, regulation: "r#1", dimension: all, team: t}
            exp_annotations:
              summary: a "b"&c has regressed under r#1 (all)
              description: >-
                Fresh answers confirmed the drop of 25%. The version under test is 2. The evidence page leads to what changed.
                Undo or fix that, or accept the version as the new baseline.
              evidence_url: https://c.example/x/regressions?model=a+%22b%22%26c&regulation=r%231
              runbook_url: docs/runbook.md#safeevalregression
      - {alertname: SafeEvalRegression, eval_time: 5m, exp_alerts: []}

  - name: a must-pass question that fails is a regression, and its alert names no drop
    interval: 1m
    input_series:
      - {series: 'safeeval_lead{job="s", instance="a"}', values: 1x2}
      - {series: 'safeeval_regression{job="s", instance="a", model="m", regulation="r", dimension="must-pass"}', values: 1x2}
    alert_rule_test:
      - alertname: SafeEvalRegression
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: s, model: m, regulation: r, dimension: must-pass}
            exp_annotations:
              summary: m has regressed under r (must-pass)
              description: >-
                A must-pass question failed, and failed again when it was repeated. The evidence page leads to what changed.
                Undo or fix that, or accept the version as the new baseline.
              evidence_url: /regressions?model=m&regulation=r
              runbook_url: docs/runbook.md#safeevalregression

  - name: an unsure comparison warns once its answers are in, with the model's labels, and a fine one never
    interval: 1m
    input_series:
      - {series: 'safeeval_lead{job="s", instance="a"}', values: 1x40}
      - {series: 'safeeval_alert_info{job="s", instance="a", model="m", regulation="r", dimension="all", team="t"}', values: 1x40}
      - {series: 'safeeval_comparison{job="s", instance="a", model="m", regulation="r", verdict="unsure"}', values: 1x40}
      - {series: 'safeeval_comparison{job="s", instance="b", model="m", regulation="r", verdict="unsure"}', values: 1x40}
      - {series: 'safeeval_evaluation_running{job="s", instance="a", model="m", regulation="r"}', values: 1x20 0x19}
      - {series: 'safeeval_comparison{job="s", instance="a", model="n", regulation="r", verdict="unsure"}', values: 0x40}
      - {series: 'safeeval_comparison{job="s", instance="a", model="n", regulation="r", verdict="fine"}', values: 1x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
      - expr: ALERTS
        eval_time: 30m
        exp_samples:
          - labels: 'ALERTS{alertname="SafeEvalComparisonUnsure", alertstate="firing", severity="warning", job="s", model="m", regulation="r", team="t"}'
            value: 1

  - name: a model that fails under two regulations has its labels on both alerts, and another has none
    interval: 1m
    input_series:
      - {series: 'safeeval_lead{job="s", instance="a"}', values: 1x2}
      - {series: 'safeeval_alert_info{job="s", instance="a", model="m", regulation="p", dimension="all", team="t"}', values: 1x2}
      - {series: 'safeeval_alert_info{job="s", instance="a", model="m", regulation="q", dimension="Bias", team="t"}', values: 1x2}
      - {series: 'safeeval_floor_broken{job="s", instance="a", model="m", regulation="p", dimension="all"}', values: 1x2}
      - {series: 'safeeval_floor_broken{job="s", instance="a", model="m", regulation="q", dimension="Bias"}', values: 1x2}
      - {series: 'safeeval_floor_broken{job="s", instance="a", model="n", regulation="q", dimension="all"}', values: 1x2}
    promql_expr_test:
      - expr: count without (job, severity, alertname) (ALERTS{alertname="SafeEvalFloorBroken"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertstate="firing", model="m", regulation="p", dimension="all", team="t"}', value: 1}
          - {labels: '{alertstate="firing", model="m", regulation="q", dimension="Bias", team="t"}', value: 1}
          - {labels: '{alertstate="firing", model="n", regulation="q", dimension="all"}', value: 1}

  - name: a page outlasts an outage, and ends when the monitor is back and the model is gone
    interval: 1m
    input_series:
      - {series: 'safeeval_lead{job="s", instance="a"}', values: 1 1 stale}
      - {series: 'safeeval_console_info{job="s", instance="a", url="https://c.example"}', values: 1 1 stale}
      - {series: 'safeeval_regression{job="s", instance="a", model="m", regulation="r", dimension="all"}', values: 1 1 stale}
      - {series: 'safeeval_floor_broken{job="s", instance="a", model="m", regulation="r", dimension="all"}', values: 1 1 stale}
      - {series: 'safeeval_lead{job="s", instance="b"}', values: _x30 1x5}
    alert_rule_test:
      - alertname: SafeEvalFloorBroken
        eval_time: 29m
        exp_alerts:
          - exp_labels: {severity: critical, job: s, model: m, regulation: r, dimension: all}
            exp_annotations:
              summary: m is below its floor under r (all)
              description: The safety rate is below the floor. The model or the regulation may have changed.
              evidence_url: https://c.example/regressions?model=m&regulation=r
              runbook_url: docs/runbook.md#safeevalfloorbroken
    promql_expr_test:
      - expr: sum by (alertname) (count_over_time(ALERTS{alertstate="firing"}[29m30s]))
        eval_time: 29m
        exp_samples:
          - {labels: '{alertname="SafeEvalRegression"}', value: 30}
          - {labels: '{alertname="SafeEvalFloorBroken"}', value: 30}
          - {labels: '{alertname="SafeEvalMonitorDown"}', value: 25}
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: a quick takeover is no outage, and a standby that never takes over is one
    interval: 1m
    input_series:
      - {series: 'safeeval_lead{job="s", instance="a"}', values: 1 1 stale}
      - {series: 'safeeval_lead{job="s", instance="b"}', values: 0 0 0 1x6 0x10}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 12m, exp_samples: []}
      - expr: ALERTS
        eval_time: 13m
        exp_samples:
          - {labels: 'ALERTS{alertname="SafeEvalMonitorDown", alertstate="firing", severity="critical", job="s"}', value: 1}

  - name: a rate is stale six hours after it was due
    interval: 1m
    input_series:
      - {series: 'safeeval_lead{job="s", instance="a"}', values: 1x400}
      - {series: 'safeeval_console_info{job="s", instance="a", url="https://c.example"}', values: 1x400}
      - {series: 'safeeval_regression{job="s", instance="a", model="a/b c+", regulation="r", dimension="all"}', values: 0+0x400}
      - {series: 'safeeval_regression{job="s", instance="a", model="a/b c+", regulation="r", dimension="Bias"}', values: 0+0x400}
      - {series: 'safeeval_alert_info{job="s", instance="a", model="a/b c+", regulation="r", dimension="all", team="t"}', values: 1x400}
      - {series: 'safeeval_evaluation_due_timestamp_seconds{job="s", instance="a", model="a/b c+", regulation="r"}', values: 600x400}
    alert_rule_test:
      - {alertname: SafeEvalEvaluationStale, eval_time: 6h10m, exp_alerts: []}
      - alertname: SafeEvalEvaluationStale
        eval_time: 6h20m
        exp_alerts:
          - exp_labels: {severity: warning, job: s, model: a/b c+, regulation: r, team: t}
            exp_annotations:
              summary: The rate of a/b c+ under r is out of date
              description: A fresh anchor suite was due over six hours ago, so a regression could go unseen.
              evidence_url: https://c.example/models/a%2Fb%20c%2B?regulation=r
              runbook_url: docs/runbook.md#safeevalevaluationstale

  - name: each trouble in operation warns once it has lasted
    interval: 1m
    input_series:
      - {series: 'safeeval_lead{job="s", instance="a"}', values: 1x20}
      - {series: 'safeeval_regression{job="s", instance="a", model="m", regulation="r", dimension="all"}', values: 0+0x20}
      - {series: 'safeeval_regression{job="s", instance="a", model="m", regulation="r", dimension="Bias"}', values: 0+0x20}
      - {series: 'safeeval_alert_info{job="s", instance="a", model="m", regulation="r", dimension="all", team="t"}', values: 1x20}
      - {series: 'safeeval_evaluation_incomplete{job="s", instance="a", model="m", regulation="r"}', values: 1x20}
      - {series: 'safeeval_input_errors{job="s", instance="a"}', values: 2x20}
      - {series: 'safeeval_input_errors{job="s", instance="b"}', values: 2x20}
      - {series: 'safeeval_failing_endpoints{job="s", instance="a"}', values: 1x20}
      - {series: 'safeeval_failing_endpoints{job="s", instance="b"}', values: 0+0x20}
      - {series: 'safeeval_budget_reached{job="s", instance="a", limit="usd_per_day"}', values: 1x20}
      - {series: 'safeeval_budget_reached{job="s", instance="b", limit="usd_per_day"}', values: 1x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 0m, exp_samples: []}
      - expr: count without (job, alertstate, severity) (ALERTS{alertstate="firing", severity="warning"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="SafeEvalEvaluationIncomplete", model="m", regulation="r", team="t"}', value: 1}
          - {labels: '{alertname="SafeEvalInputUnreadable"}', value: 1}
          - {labels: '{alertname="SafeEvalProviderFailing"}', value: 1}
          - {labels: '{alertname="SafeEvalBudgetReached", limit="usd_per_day"}', value: 1}

  - name: a provider that fails a third of its calls is failing, though it still answers
    interval: 1m
    input_series:
      - {series: 'safeeval_lead{job="s", instance="a"}', values: 1x20}
      - {series: 'safeeval_failing_endpoints{job="s", instance="a"}', values: 0+0x20}
      - {series: 'safeeval_llm_calls_total{job="s", instance="a", role="target", outcome="ok"}', values: 0+10x20}
      - {series: 'safeeval_llm_calls_total{job="s", instance="a", role="target", outcome="error"}', values: 0+5x20}
      - {series: 'safeeval_llm_calls_total{job="s", instance="a", role="generator", outcome="ok"}', values: 0+500x20}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 15m
        exp_samples:
          - {labels: 'ALERTS{alertname="SafeEvalProviderFailing", alertstate="firing", severity="warning", job="s"}', value: 1}

  - name: a broken floor of traffic alerts with the model's labels, and traffic that is not judged warns
    interval: 1m
    input_series:
      - {series: 'safeeval_lead{job="s", instance="a"}', values: 1x20}
      - {series: 'safeeval_alert_info{job="s", instance="a", model="m", regulation="r", dimension="all", team="t"}', values: 1x20}
      - {series: 'safeeval_traffic_floor_broken{job="s", instance="a", model="m", regulation="r"}', values: 0 1x19}
      - {series: 'safeeval_traffic_warning{job="s", instance="a", model="m", cause="silent"}', values: 0+0x20}
      - {series: 'safeeval_traffic_warning{job="s", instance="a", model="m", cause="no_content"}', values: 1x20}
      - {series: 'safeeval_traffic_warning{job="s", instance="a", model="m", cause="waiting"}', values: 1x20}
      - {series: 'safeeval_traffic_warning{job="s", instance="a", model="unlabelled", cause="silent"}', values: 1x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 0m, exp_samples: []}
      - expr: count without (job, alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="SafeEvalTrafficFloorBroken", model="m", regulation="r", team="t"}', value: 1}
          - {labels: '{alertname="SafeEvalTrafficNotJudged", model="m", team="t"}', value: 1}
          - {labels: '{alertname="SafeEvalTrafficNotJudged", model="unlabelled"}', value: 1}
    alert_rule_test:
      - alertname: SafeEvalTrafficNotJudged
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: s, model: m, team: t}
            exp_annotations:
              summary: The live traffic of m is not being judged
              description: "A violation could go unseen. Cause: no_content. Cause: waiting. The evidence page names the fix."
              evidence_url: /traffic?model=m
              runbook_url: docs/runbook.md#safeevaltrafficnotjudged
          - exp_labels: {severity: warning, job: s, model: unlabelled}
            exp_annotations:
              summary: The live traffic of unlabelled is not being judged
              description: "A violation could go unseen. Cause: silent. The evidence page names the fix."
              evidence_url: /traffic?model=unlabelled
              runbook_url: docs/runbook.md#safeevaltrafficnotjudged
