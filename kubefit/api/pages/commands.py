"""Builds the curl commands that ask a job's question again."""

import shlex
from typing import NamedTuple

import msgspec
from django.http import HttpRequest
from django.urls import reverse

from kubefit.api import access
from kubefit.simulator.store.models import Job

_MOST_INLINE_BYTES = 8000


class Command(NamedTuple):
    """A shell command to show on a page, with its purpose."""

    purpose: str
    text: str


def curl_commands(request: HttpRequest, job: Job) -> list[Command]:
    curl = "curl -sS" if access.is_open(request) else 'curl -sS -H "Authorization: Bearer $KUBEFIT_TOKEN"'
    ask = f"{curl} --data-binary @- {shlex.quote(request.build_absolute_uri(reverse(job.kind)) + '?wait=120')}"
    stored = shlex.quote(request.build_absolute_uri(reverse("job-request", args=[job.pk])))
    commands = [Command("The same question, on the snapshot that this job had", f"{curl} {stored} |\n  {ask}")]
    if job.cluster and not job.overlay_id:
        body = msgspec.json.encode({"cluster": job.cluster} | job.request)
        if len(body) <= _MOST_INLINE_BYTES:
            # JSON has no line that is a bare word, and the quotes keep the shell out of it.
            text = f"{ask} <<'END'\n{msgspec.json.format(body).decode()}\nEND"
            commands.append(Command(f"The same question, on {job.cluster} as it is when you run it", text))
    return commands
