"""Implements kubesim's protocol exactly, as an adapter over kubefit's jobs and one stored cluster."""
