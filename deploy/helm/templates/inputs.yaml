apiVersion: v1
kind: ConfigMap
{{ include "safeeval.metadata" (list . "-config" nil) }}
data:
  safeeval.yaml: |
    {{- include "safeeval.config" . | nindent 4 }}
{{- if not .Values.modelsConfigMap }}
---
apiVersion: v1
kind: ConfigMap
{{ include "safeeval.metadata" (list . "-models" nil) }}
data:
  models.yaml: |
    {{- dict "models" .Values.models | toYaml | nindent 4 }}
  {{- with .Values.modelFiles }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- else if or .Values.models .Values.modelFiles }}
{{- fail "Set only one of models, with its modelFiles, and modelsConfigMap." }}
{{- end }}
{{- if not (or .Values.regulations.configMap .Values.regulations.volume) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "safeeval.metadata" (list . "-regulations" nil) }}
data: {{- toYaml .Values.regulations.files | nindent 2 }}
{{- end }}
