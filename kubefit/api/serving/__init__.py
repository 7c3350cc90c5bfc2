"""The processes of `kubefit serve`: a supervisor, the web server, and a worker."""

HUNG_UP = "kubefit.hung_up"
"""The key, in a request's ASGI state and its WSGI environment, of an Event that is set once the client has gone."""
