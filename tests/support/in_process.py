"""The service inside the test's own process, where the test plays the worker."""

import json

from django.test import Client

from kubefit.simulator.store.models import Job, Status
from kubefit.workers import runner


class Api:
    """Routes are relative to /api/v1/, unless they begin with a slash or are whole URLs."""

    def __init__(self, **defaults):
        self.client = Client(enforce_csrf_checks=True, **{"HTTP_HOST": "localhost"} | defaults)

    def send(self, method, route, body=b"", content_type="application/x-www-form-urlencoded", **headers):
        """The default content type is curl's. Keyword arguments are headers: `Idempotency_Key="a"`."""
        url = route if route.startswith(("/", "http")) else f"/api/v1/{route}"
        data = body if isinstance(body, str | bytes) else json.dumps(body)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.client.generic(method, url, data, content_type, headers=headers)

    def get(self, route, **headers):
        return self.send("GET", route, **headers)

    def post(self, route, body=b"", **options):
        return self.send("POST", route, body, **options)

    def put(self, route, body=b"", **options):
        return self.send("PUT", route, body, **options)

    def delete(self, route, **headers):
        return self.send("DELETE", route, **headers)

    def submit(self, route, body=b"", **options):
        response = self.post(route, body, **options)
        assert response.status_code == 202, response.content
        return response.json()

    def ask(self, route, body=b"", **options):
        """The finished job."""
        job = self.submit(route, body, **options)
        work()
        return self.get(job["url"]).json()

    def request_of(self, job):
        return json.loads(b"".join(self.get(job["url"] + "request/").streaming_content))


def work():
    """Runs every queuing job."""
    for job in list(Job.objects.filter(status=Status.QUEUING)):
        runner.run(job.pk)


def problem(response, status):
    """The body of an error, once it is seen to be a well-formed one."""
    assert (response.status_code, response["Content-Type"]) == (status, "application/problem+json"), response.content
    body = json.loads(response.content)
    assert body["status"] == status
    return body
