# No image is published. Build the Dockerfile and push it to a registry of yours.
image:
  repository: safeeval-monitor
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []  # names

# Above 1, the others stand by to take over. That needs `secrets.database`.
replicas: 1

# safeeval.yaml. A change restarts nothing. The chart sets database, regulations, registry, listen and workers itself.
config: {}
  # public_url: https://safeeval.example.com   # links in alerts and dashboards start with it
  # agents:
  #   default: {provider: openai, model: gpt-6.1-terra}   # the agents, if none are given

# The entries of models.yaml. A change restarts nothing.
models: []
  # - {name: support-bot, version: "1", provider: openai, model: gpt-6-luna, labels: {team: support}}
# Files beside it, for system_prompt_file and facts_file: --set-file 'modelFiles.support\.md=support.md'
modelFiles: {}
# Or a ConfigMap of yours with models.yaml and those files, for a release pipeline to write.
modelsConfigMap: ""

# At most one of these. With none, the folder is empty.
regulations:
  files: {}  # text by file name: --set-file 'regulations.files.policy\.md=policy.md'
  configMap: ""  # a ConfigMap of yours, which holds up to 1 MiB
  volume: {}  # any volume source, such as {persistentVolumeClaim: {claimName: regulations}}

# Each is {name: SECRET, key: KEY} of a Secret that you made.
secrets:
  database: {}  # a postgresql:// URL. Without it the log is SQLite, on the volume below.
  token: {}  # opens the console and the API, which are closed without it
  metricsToken: {}  # guards /metrics
  trafficToken: {}  # lets apps send traces, and nothing else
  # By variable: {OPENAI_API_KEY: {name: llm-keys, key: openai}}. Also those of the clouds' SDKs, such as
  # AWS_SECRET_ACCESS_KEY, and GOOGLE_APPLICATION_CREDENTIALS for a service account's JSON.
  variables: {}

# The volume for SQLite. It outlives `helm uninstall`, since it holds the evidence.
persistence:
  size: 10Gi
  storageClass: ""
  existingClaim: ""

resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 2Gi}

# Worth having for embedded models and OCR. They need `secrets.database`.
workers:
  replicas: 0
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}

service:
  type: ClusterIP
  port: 9464

# These two need the Prometheus Operator. `labels` are what your Prometheus selects by.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  runbookUrl: ""  # where your copy of docs/runbook.md can be read

# A ConfigMap for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}

# For the monitor and the workers alike.
env: []  # such as HTTPS_PROXY
extraVolumes: []
extraVolumeMounts: []
serviceAccountName: ""
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
podSecurityContext:
  runAsNonRoot: true
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
