"""Holds kubefit's interfaces: the REST API, kubesim's routes, the pages and the command line."""
