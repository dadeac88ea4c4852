apiVersion: v2
name: callwarden
description: A runtime guard for AI agents, and its analyzer
version: 0.1.0
appVersion: 0.1.0
# For sidecar containers.
kubeVersion: ">=1.29.0-0"
