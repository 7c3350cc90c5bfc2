"""Typed, immutable views of the Kubernetes objects that bear on scheduling."""
