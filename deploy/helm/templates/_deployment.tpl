{{/* What the monitor and the workers share. Takes root, component, replicas and container (more of its keys). */}}
{{- define "safeeval.deployment" -}}
{{- $root := .root }}
{{- $values := $root.Values }}
{{- $name := include "safeeval.name" $root }}
{{- $component := dict "app.kubernetes.io/component" .component }}
{{- $isMonitor := eq .component "monitor" }}
{{- $secrets := include "safeeval.secrets" $root | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
{{ include "safeeval.metadata" (list $root ($isMonitor | ternary "" "-workers") $component) }}
spec:
  replicas: {{ .replicas }}
  # Two releases must not share a log, and SQLite's volume attaches to one node.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "safeeval.selector" $root | nindent 6 }}
      {{- toYaml $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "safeeval.selector" $root | nindent 8 }}
        {{- merge (dict) $component $values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* The monitor follows its config, but this setting takes a restart. */}}
        {{- $workers := dict "safeeval/workers" (gt (int $values.workers.replicas) 0 | toString) }}
        {{- merge $workers $values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # A Service named safeeval would otherwise add SAFEEVAL_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext: {{- toYaml $values.podSecurityContext | nindent 8 }}
      {{- range $key := list "serviceAccountName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with $values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ .component }}
          image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default $root.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          securityContext: {{- toYaml $values.securityContext | nindent 12 }}
          {{- .container | trim | nindent 10 }}
          env:
            - {name: SAFEEVAL_CONFIG, value: /config/safeeval.yaml}
            {{- /* The monitor reads NAME_FILE. The clouds' SDKs, which read their own variables, do not. */}}
            {{- range $variable, $secret := $secrets }}
            {{- if has $variable (list "GOOGLE_APPLICATION_CREDENTIALS" "AWS_SHARED_CREDENTIALS_FILE" "AZURE_CLIENT_CERTIFICATE_PATH") }}
            - {name: {{ $variable }}, value: /secrets/{{ $variable }}}
            {{- else if regexMatch "^(AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)|AZURE_(TENANT_ID|CLIENT_ID|CLIENT_SECRET))$" $variable }}
            - {name: {{ $variable }}, valueFrom: {secretKeyRef: {{ toJson $secret }}}}
            {{- else }}
            - {name: {{ $variable }}_FILE, value: /secrets/{{ $variable }}}
            {{- end }}
            {{- end }}
            {{- with $values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          # No subPath: Kubernetes never updates such a mount.
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /config, readOnly: true}
            - {name: registry, mountPath: /registry, readOnly: true}
            {{- if $isMonitor }}
            - {name: regulations, mountPath: /regulations, readOnly: true}
            {{- end }}
            {{- if $secrets }}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            {{- end }}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: data
          {{- if $values.secrets.database }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: {claimName: {{ $values.persistence.existingClaim | default $name | quote }}}
          {{- end }}
        - {name: tmp, emptyDir: {}}
        - name: config
          configMap: {name: {{ $name }}-config}
        - name: registry
          configMap: {name: {{ $values.modelsConfigMap | default (printf "%s-models" $name) | quote }}}
        {{- if $isMonitor }}
        - name: regulations
          {{- include "safeeval.regulations" $root | nindent 10 }}
        {{- end }}
        {{- if $secrets }}
        - name: secrets
          projected:
            sources:
              {{- range $variable, $secret := $secrets }}
              - secret:
                  name: {{ quote $secret.name }}
                  items: [{key: {{ quote $secret.key }}, path: {{ $variable }}}]
              {{- end }}
        {{- end }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
