{{/* Empty for a guard that works alone. */}}
{{- define "callwarden.guard.analyzer" -}}
{{ .Values.guard.join.address | default (ternary (include "callwarden.analyzer.service" .) "" .Values.analyzer.enabled) }}
{{- end }}

{{- define "callwarden.guard.files" -}}
{{- $values := .Values.guard }}
{{- $callers := $values.callers }}
{{- $uids := list }}
{{- if eq $values.mode "sidecar" }}
{{- $uid := dig "securityContext" "runAsUser" nil $values.sidecar.agent | required "guard.sidecar.agent needs securityContext.runAsUser" }}
{{- $callers = $callers | default (list (dict "name" "agent" "role" "default" "uid" $uid)) }}
{{- $uids = list $uid }}
{{- end }}
{{- if not $callers }}{{ fail "guard.callers must say who may call the guard" }}{{ end }}
{{- range $callers }}{{ $uids = append $uids .uid }}{{ end }}
{{- range $uids }}
{{- if eq (int .) (include "callwarden.uid" $ | int) }}{{ fail "an agent may not run under the guard's user id, 7443" }}{{ end }}
{{- end }}
{{- $own := dict "socket" "/run/callwarden/guard.sock" "callers" $callers }}
{{- with include "callwarden.guard.analyzer" . }}
{{- $_ := set $own "join" (dict "address" . "token_file" "/etc/callwarden/join/token") }}
{{- end }}
{{- with $values.policy }}
{{- $_ := set $own "policy" "/etc/callwarden/settings/policy.yaml" -}}
policy.yaml: {{ toJson . }}
{{ end -}}
settings.yaml: |
  {{- dict "guard" (merge $own $values.settings) | toYaml | nindent 2 }}
{{- end }}

{{/* The start of a pod template. The caller adds the volumes `home` and `sockets`. */}}
{{- define "callwarden.guard.pod" -}}
{{- $values := .root.Values.guard }}
{{- include "callwarden.pod" . }}
    - name: join
      secret: { secretName: {{ $values.join.secret | quote }}, optional: true }
    {{- with $values.callersSecret }}
    - name: callers
      secret: { secretName: {{ . | quote }} }
    {{- end }}
{{- end }}

{{- define "callwarden.guard.container" -}}
{{- include "callwarden.container" . }}
  - { name: sockets, mountPath: /run/callwarden }
  - { name: settings, mountPath: /etc/callwarden/settings, readOnly: true }
  - { name: join, mountPath: /etc/callwarden/join, readOnly: true }
  {{- if .root.Values.guard.callersSecret }}
  - { name: callers, mountPath: /etc/callwarden/callers, readOnly: true }
  {{- end }}
{{- end }}
