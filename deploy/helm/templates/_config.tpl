{{- define "safeeval.config" -}}
{{- range $key, $instead := dict "database" "secrets.database" "token" "secrets.token" "metrics_token" "secrets.metricsToken" "traffic_token" "secrets.trafficToken" "regulations" "regulations" "registry" "models" "listen" "service.port" "workers" "workers.replicas" }}
  {{- if hasKey $.Values.config $key }}
    {{- fail (printf "config.%s is set by the chart. Use %s." $key $instead) }}
  {{- end }}
{{- end }}
{{- if and (or (gt (int .Values.replicas) 1) .Values.workers.replicas) (not .Values.secrets.database) }}
  {{- fail "Standbys and workers need Postgres. Set secrets.database to the Secret that holds its URL." }}
{{- end }}
{{- $config := deepCopy .Values.config }}
{{- if not $config.agents }}
  {{- $_ := set $config "agents" (dict "default" (dict "provider" "openai" "model" "gpt-6.1-terra")) }}
{{- end }}
{{- $_ := set $config "regulations" "/regulations" }}
{{- $_ := set $config "registry" "/registry/models.yaml" }}
{{- $_ := set $config "workers" (gt (int .Values.workers.replicas) 0) }}
{{- if not .Values.secrets.database }}
  {{- $_ := set $config "database" "sqlite:////data/safeeval.db" }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* The references to Secrets, by the variable that each one fills. */}}
{{- define "safeeval.secrets" -}}
{{- $secrets := deepCopy .Values.secrets.variables }}
{{- range $key, $variable := dict "database" "SAFEEVAL_DATABASE" "token" "SAFEEVAL_TOKEN" "metricsToken" "SAFEEVAL_METRICS_TOKEN" "trafficToken" "SAFEEVAL_TRAFFIC_TOKEN" }}
  {{- with get $.Values.secrets $key }}
    {{- $_ := set $secrets $variable . }}
  {{- end }}
{{- end }}
{{- toYaml $secrets }}
{{- end }}

{{- define "safeeval.regulations" -}}
{{- with .Values.regulations }}
  {{- if gt (len (compact (list .files .configMap .volume))) 1 }}
    {{- fail "Set only one of regulations.files, regulations.configMap and regulations.volume." }}
  {{- end }}
  {{- $name := .configMap | default (printf "%s-regulations" (include "safeeval.name" $)) }}
  {{- .volume | default (dict "configMap" (dict "name" $name)) | toYaml }}
{{- end }}
{{- end }}
