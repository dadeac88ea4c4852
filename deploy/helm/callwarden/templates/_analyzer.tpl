{{- define "callwarden.analyzer.service" -}}
{{ include "callwarden.name" (dict "root" . "tier" "analyzer") }}.{{ .Release.Namespace }}.svc:{{ .Values.analyzer.service.port }}
{{- end }}

{{- define "callwarden.analyzer.files" -}}
{{- $values := .Values.analyzer }}
{{- $own := dict "listen" "0.0.0.0:7443" "cluster_key_file" "/etc/callwarden/cluster/cluster.key" }}
{{- $_ := set $own "address" ($values.address | default (include "callwarden.analyzer.service" .)) }}
{{- if $values.console.enabled }}
{{- $console := dict "listen" "0.0.0.0:8443" "certificate" "/etc/callwarden/console/tls.crt" "key" "/etc/callwarden/console/tls.key" }}
{{- with $values.console.url }}{{ $_ := set $console "url" . }}{{ end }}
{{- with $values.console.traceUrl }}{{ $_ := set $console "trace_url" . }}{{ end }}
{{- $_ := set $own "console" $console }}
{{- end -}}
settings.yaml: |
  {{- dict "analyzer" (merge $own $values.settings) | toYaml | nindent 2 }}
{{- end }}
