"""The ways in: the REST API, kubesim's routes, the pages and the command line."""
