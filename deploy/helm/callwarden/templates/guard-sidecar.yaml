{{- if eq .Values.guard.mode "sidecar" }}
{{- $values := .Values.guard.sidecar }}
{{- $tier := dict "root" . "tier" "guard" "serviceAccountName" $values.serviceAccountName }}
{{- $_ := required "guard.sidecar.agent needs an image" $values.agent.image }}
{{- $hardened := dict "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL")) }}
{{- $agent := mergeOverwrite (dict "name" "agent" "securityContext" $hardened) (deepCopy $values.agent) }}
{{- $socket := dict "name" "CALLWARDEN_SOCKET" "value" "/run/callwarden/guard.sock" }}
{{- $_ := set $agent "env" (append ($agent.env | default list) $socket) }}
{{- /* Read-only, so that the agent cannot put a socket of its own in the guard's place. */}}
{{- $sockets := dict "name" "sockets" "mountPath" "/run/callwarden" "readOnly" true }}
{{- $_ := set $agent "volumeMounts" (append ($agent.volumeMounts | default list) $sockets) }}
{{- include "callwarden.configMap" $tier }}
---
# A StatefulSet, so that each guard keeps its identity and spool when its pod is replaced.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "callwarden.metadata" $tier | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  serviceName: {{ include "callwarden.name" $tier }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "callwarden.selector" $tier | nindent 6 }}
  template:
    {{- include "callwarden.guard.pod" $tier | nindent 4 }}
        - name: sockets
          emptyDir: {}
      initContainers:
        # It answers before the agent starts, and stops after the agent has.
        - {{ include "callwarden.guard.container" $tier | indent 10 | trim }}
          restartPolicy: Always
      containers:
        {{- list $agent | toYaml | nindent 8 }}
  volumeClaimTemplates:
    - metadata: { name: home }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $values.storage.className }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: { storage: {{ $values.storage.size | quote }} }
{{- end }}
