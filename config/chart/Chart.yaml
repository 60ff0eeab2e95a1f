apiVersion: v2
name: countersign
description: Holds proposed changes to a Kubernetes cluster until a person approves them
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
