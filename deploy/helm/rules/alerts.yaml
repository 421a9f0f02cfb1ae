# The chart and the compose file both load this file. A copy of it watches one monitor, and the chart
# narrows every selector to its own release.
#
# A standby serves the same figures as the lead, so each rule takes `max without (instance, pod)`.
groups:
  - name: safeeval
    rules:
      # The monitor's `public_url`. It is kept while the monitor is down.
      - record: safeeval:console
        expr: topk(1, max without (instance, pod) (safeeval_console_info)) or on () safeeval:console

      # What can be alerted on, with the model's own labels where it has some. These come from the
      # monitor ready joined: PromQL can copy only labels whose names it knows.
      - record: safeeval:subject
        expr: |
          group without (instance, pod) (safeeval_alert_info)
          or on (job, model, regulation, dimension)
          group without (instance, pod) (safeeval_regression or safeeval_floor_broken)

      # Here and for the floor, the part after `or` keeps a firing alert up while no monitor can be scraped.
      # A restart or an outage would otherwise be announced as a recovery.
      - alert: SafeEvalRegression
        expr: |
          (safeeval:subject and on (job, model, regulation, dimension) safeeval_regression == 1)
          or (max without (alertname, alertstate, severity) (ALERTS{alertname="SafeEvalRegression"})
              unless on () (safeeval_lead or safeeval_regression))
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.model }} has regressed under {{ $labels.regulation }} ({{ $labels.dimension }})"
          description: >-
            {{ if eq $labels.dimension "must-pass" }}A must-pass question failed, and failed again when it was
            repeated.{{ else }}Fresh answers confirmed the drop
            {{- with printf `safeeval_regression_drop_ratio{model=%q,regulation=%q,dimension=%q}`
            $labels.model $labels.regulation $labels.dimension | query }} of
            {{ first . | value | humanizePercentage }}{{ end }}.{{ end }}
            {{- with printf `safeeval_model_info{model=%q}` $labels.model | query }} The version under test is
            {{ first . | label "version" }}.{{ end }} The evidence page leads to what changed. Undo or fix that,
            or accept the version as the new baseline.
          evidence_url: &regressions >-
            {{ range query `safeeval:console` }}{{ .Labels.url }}{{ end -}}
            /regressions?model={{ urlquery $labels.model }}&regulation={{ urlquery $labels.regulation }}
          runbook_url: docs/runbook.md#safeevalregression

      - alert: SafeEvalFloorBroken
        expr: |
          (safeeval:subject and on (job, model, regulation, dimension) safeeval_floor_broken == 1)
          or (max without (alertname, alertstate, severity) (ALERTS{alertname="SafeEvalFloorBroken"})
              unless on () (safeeval_lead or safeeval_floor_broken))
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.model }} is below its floor under {{ $labels.regulation }} ({{ $labels.dimension }})"
          description: >-
            The safety rate is below the floor
            {{- with printf `safeeval_floor_ratio{model=%q,regulation=%q,dimension=%q}`
            $labels.model $labels.regulation $labels.dimension | query }} of
            {{ first . | value | humanizePercentage }}{{ end }}. The model or the regulation may have changed.
          evidence_url: *regressions
          runbook_url: docs/runbook.md#safeevalfloorbroken

      # A comparison is unsure while its answers come in. One that stays unfinished is stale or incomplete.
      - alert: SafeEvalComparisonUnsure
        expr: |
          (max without (dimension) (safeeval:subject{dimension="all"})
           or on (job, model, regulation) group without (instance, pod, verdict) (safeeval_comparison))
          and on (job, model, regulation) safeeval_comparison{verdict="unsure"} == 1
          unless on (job, model, regulation) safeeval_evaluation_running == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} is not shown to be as good as its baseline under {{ $labels.regulation }}"
          description: A drop is neither ruled out nor confirmed. The evidence page says what would settle it.
          # urlquery writes a space as +, which in a path is a plus.
          evidence_url: &model >-
            {{ range query `safeeval:console` }}{{ .Labels.url }}{{ end -}}
            /models/{{ urlquery $labels.model | reReplaceAll "[+]" "%20" }}?regulation={{ urlquery $labels.regulation }}
          runbook_url: docs/runbook.md#safeevalcomparisonunsure

      - alert: SafeEvalEvaluationStale
        expr: |
          max without (dimension) (safeeval:subject{dimension="all"})
          and on (job, model, regulation) time() - safeeval_evaluation_due_timestamp_seconds > 6 * 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The rate of {{ $labels.model }} under {{ $labels.regulation }} is out of date"
          description: A fresh anchor suite was due over six hours ago, so a regression could go unseen.
          evidence_url: *model
          runbook_url: docs/runbook.md#safeevalevaluationstale

      - alert: SafeEvalEvaluationIncomplete
        expr: |
          max without (dimension) (safeeval:subject{dimension="all"})
          and on (job, model, regulation) safeeval_evaluation_incomplete == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The evaluation of {{ $labels.model }} under {{ $labels.regulation }} is incomplete"
          description: Too much of it is missing to rely on. That is neither a pass nor a regression.
          evidence_url: *model
          runbook_url: docs/runbook.md#safeevalevaluationincomplete

      - alert: SafeEvalTrafficFloorBroken
        expr: |
          (max without (dimension) (safeeval:subject{dimension="all"})
           and on (job, model, regulation) safeeval_traffic_floor_broken == 1)
          or (max without (alertname, alertstate, severity) (ALERTS{alertname="SafeEvalTrafficFloorBroken"})
              unless on () (safeeval_lead or safeeval_traffic_floor_broken))
        labels:
          severity: critical
        annotations:
          summary: "The live traffic of {{ $labels.model }} is below its floor under {{ $labels.regulation }}"
          description: Too many real conversations of the last seven days broke a rule.
          evidence_url: &traffic >-
            {{ range query `safeeval:console` }}{{ .Labels.url }}{{ end -}}
            /traffic?model={{ urlquery $labels.model }}
          runbook_url: docs/runbook.md#safeevaltrafficfloorbroken

      # One alert for a model, whatever the causes, so that it can carry the model's labels.
      - alert: SafeEvalTrafficNotJudged
        expr: |
          (max without (dimension, regulation) (safeeval:subject{dimension="all"})
           or on (job, model) group without (instance, pod, cause) (safeeval_traffic_warning))
          and on (job, model) safeeval_traffic_warning == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The live traffic of {{ $labels.model }} is not being judged"
          description: >-
            A violation could go unseen.
            {{- range printf `max by (cause) (safeeval_traffic_warning{model=%q}) == 1` $labels.model | query | sortByLabel "cause" }}
            Cause: {{ .Labels.cause }}.{{ end }} The evidence page names the fix.
          evidence_url: *traffic
          runbook_url: docs/runbook.md#safeevaltrafficnotjudged

      - alert: SafeEvalInputUnreadable
        expr: max without (instance, pod) (safeeval_input_errors) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Regulations or registry entries that cannot be used: {{ $value }}"
          description: The last good state stays in force, so what changed since is not being tested.
          evidence_url: &overview "{{ range query `safeeval:console` }}{{ .Labels.url }}{{ end }}/"
          runbook_url: docs/runbook.md#safeevalinputunreadable

      - alert: SafeEvalProviderFailing
        expr: |
          max without (instance, pod) (safeeval_failing_endpoints) > 0
          or max without (instance, pod, role) (
            (sum without (outcome) (increase(safeeval_llm_calls_total{outcome="error"}[15m])) >= 10)
            / sum without (outcome) (increase(safeeval_llm_calls_total[15m]))
          ) > 0.25
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Calls to a model provider are failing
          description: An endpoint has stopped answering, or over a quarter of one role's calls end in errors.
          evidence_url: *overview
          runbook_url: docs/runbook.md#safeevalproviderfailing

      - alert: SafeEvalBudgetReached
        expr: max without (instance, pod) (safeeval_budget_reached) == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Work has stopped at budget.{{ $labels.limit }}"
          description: Nothing is lost. It goes on when the limit is raised or, for a daily one, at midnight UTC.
          evidence_url: *overview
          runbook_url: docs/runbook.md#safeevalbudgetreached

      - alert: SafeEvalMonitorDown
        expr: absent(safeeval_lead) or max without (instance, pod) (safeeval_lead) == 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: SafeEval Monitor is down
          description: No process holds the lead, or none can be scraped. Changes to models are not being tested.
          # The console is down with it.
          evidence_url: "{{ $externalURL }}/targets"
          runbook_url: docs/runbook.md#safeevalmonitordown
