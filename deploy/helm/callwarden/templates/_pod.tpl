{{/* What the pods of both tiers share. Each takes (dict "root" $ "tier" "analyzer" or "guard"). */}}

{{/* Short enough for a StatefulSet's revision label. */}}
{{- define "callwarden.name" -}}
{{ .root.Release.Name | trunc 40 | trimSuffix "-" }}-{{ .tier }}
{{- end }}

{{- define "callwarden.selector" -}}
app.kubernetes.io/name: callwarden
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .tier }}
{{- end }}

{{- define "callwarden.metadata" -}}
name: {{ include "callwarden.name" . }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "callwarden.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{- define "callwarden.image" -}}
{{- $image := (get .root.Values .tier).image -}}
{{ printf "%s:%s" $image.repository ($image.tag | default .root.Chart.AppVersion) | quote }}
{{- end }}

{{/* The image's user. */}}
{{- define "callwarden.uid" }}7443{{ end }}

{{- define "callwarden.configMap" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "callwarden.metadata" . | nindent 2 }}
data:
  {{- include (printf "callwarden.%s.files" .tier) .root | nindent 2 }}
{{- end }}

{{/* The start of a pod template, up to its volumes, which the caller adds to. */}}
{{- define "callwarden.pod" -}}
{{- $values := get .root.Values .tier -}}
metadata:
  labels:
    {{- include "callwarden.selector" . | nindent 4 }}
  annotations:
    {{- /* Settings are read at start, so a change must replace the pods. */}}
    checksum/settings: {{ include (printf "callwarden.%s.files" .tier) .root | sha256sum | quote }}
    {{- with $values.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  automountServiceAccountToken: {{ not (empty .serviceAccountName) }}
  {{- with .serviceAccountName }}
  serviceAccountName: {{ . | quote }}
  {{- end }}
  enableServiceLinks: false
  terminationGracePeriodSeconds: 30
  imagePullSecrets: {{ toJson .root.Values.imagePullSecrets }}
  nodeSelector: {{ toJson $values.nodeSelector }}
  tolerations: {{ toJson $values.tolerations }}
  securityContext:
    runAsNonRoot: true
    fsGroup: {{ include "callwarden.uid" . }}
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: { type: RuntimeDefault }
  volumes:
    {{- with $values.volumes }}{{ toYaml . | nindent 4 }}{{ end }}
    - name: settings
      configMap: { name: {{ include "callwarden.name" . }} }
{{- end }}

{{/* A container, up to its mounts, which the caller adds to. `env` is the tier's own variables. */}}
{{- define "callwarden.container" -}}
{{- $values := get .root.Values .tier -}}
name: {{ .tier }}
image: {{ include "callwarden.image" . }}
args: [{{ .tier }}]
{{- $env := .env | default list }}
{{- with .root.Values.otlpEndpoint }}
{{- $env = append $env (dict "name" "OTEL_EXPORTER_OTLP_ENDPOINT" "value" .) }}
{{- $env = append $env (dict "name" "OTEL_METRIC_EXPORT_INTERVAL" "value" "15000") }}
{{- end }}
env: {{- concat $env $values.env | default list | toYaml | nindent 2 }}
resources: {{- toYaml $values.resources | nindent 2 }}
securityContext:
  runAsUser: {{ include "callwarden.uid" . }}
  runAsGroup: {{ include "callwarden.uid" . }}
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: { drop: [ALL] }
{{- range $probe, $timing := dict "startup" (list 1 120) "readiness" (list 10 2) "liveness" (list 20 3) }}
{{ $probe }}Probe:
  exec: { command: [callwarden, health] }
  periodSeconds: {{ first $timing }}
  failureThreshold: {{ last $timing }}
  timeoutSeconds: 5
{{- end }}
volumeMounts:
  {{- with $values.volumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
  - { name: home, mountPath: /var/lib/callwarden }
  - { name: settings, mountPath: /var/lib/callwarden/settings.yaml, subPath: settings.yaml, readOnly: true }
{{- end }}
