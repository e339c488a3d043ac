apiVersion: v2
name: byleave
description: The self-hosted control plane for coding agents
type: application
version: 0.1.0
appVersion: 0.1.0
# For the sleep before a pod stops, since the image has no shell.
kubeVersion: ">=1.30.0-0"
