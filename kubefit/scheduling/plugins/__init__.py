"""The plugins, named as Kubernetes and its vendors name them."""
