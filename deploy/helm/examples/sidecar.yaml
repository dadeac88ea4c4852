# An agent with a guard in each of its pods, which joins the analyzer of another release.
analyzer:
  enabled: false
guard:
  mode: sidecar
  join:
    address: callwarden-analyzer.callwarden.svc:7443
  volumes:
    - { name: workspace, emptyDir: {} }
  volumeMounts:
    - { name: workspace, mountPath: /srv/workspace, readOnly: true }
  sidecar:
    agent:
      image: registry.corp.example/agent:1
      securityContext: { runAsUser: 1000 }
      resources:
        limits: { memory: 1Gi }
      volumeMounts:
        - { name: workspace, mountPath: /srv/workspace }
