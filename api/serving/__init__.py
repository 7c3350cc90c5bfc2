"""The processes of `kubefit serve`: a supervisor, the web server, and a worker."""
