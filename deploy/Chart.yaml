apiVersion: v2
name: kubefit
description: Tells you what your Kubernetes cluster will do before you try it
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
