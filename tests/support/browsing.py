"""What a browser does with the login form, for tests that need no real browser."""

import requests


def log_in(url, name, password):
    """The session, and the response to its login. `url` is the service's, with any path."""
    session = requests.Session()
    session.trust_env = False
    session.get(f"{url}/auth/login/")
    form = {"username": name, "password": password, "csrfmiddlewaretoken": session.cookies["csrftoken"]}
    return session, session.post(f"{url}/auth/login/", form)
