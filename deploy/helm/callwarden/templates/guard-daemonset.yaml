{{- if eq .Values.guard.mode "daemonset" }}
{{- $values := .Values.guard.daemonset }}
{{- /* A node's metrics keep one name when its pod is replaced. */}}
{{- $node := dict "name" "NODE" "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.nodeName")) }}
{{- $instance := dict "name" "OTEL_RESOURCE_ATTRIBUTES" "value" "service.instance.id=$(NODE)" }}
{{- $tier := dict "root" . "tier" "guard" "env" (list $node $instance) }}
{{- $uid := include "callwarden.uid" . }}
{{- include "callwarden.configMap" $tier }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "callwarden.metadata" $tier | nindent 2 }}
spec:
  # No surge: two guards cannot share a home.
  updateStrategy:
    rollingUpdate: { maxUnavailable: 10%, maxSurge: 0 }
  selector:
    matchLabels:
      {{- include "callwarden.selector" $tier | nindent 6 }}
  template:
    {{- include "callwarden.guard.pod" $tier | nindent 4 }}
        - name: home
          hostPath: { path: {{ $values.home | quote }}, type: DirectoryOrCreate }
        - name: sockets
          hostPath: { path: {{ $values.sockets | quote }}, type: DirectoryOrCreate }
      priorityClassName: {{ $values.priorityClassName | quote }}
      initContainers:
        # The kubelet makes host folders for root, and fsGroup does not apply to them.
        - name: own-folders
          image: {{ include "callwarden.image" $tier }}
          command: [chown, "{{ $uid }}:{{ $uid }}", /var/lib/callwarden, /run/callwarden]
          resources: {{ toJson .Values.guard.resources }}
          securityContext:
            runAsUser: 0
            runAsNonRoot: false
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL], add: [CHOWN] }
          volumeMounts:
            - { name: home, mountPath: /var/lib/callwarden }
            - { name: sockets, mountPath: /run/callwarden }
      containers:
        - {{ include "callwarden.guard.container" $tier | indent 10 | trim }}
{{- end }}
