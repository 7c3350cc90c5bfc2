"""kubefit's Python interface: `simulate` answers in this process, and `Client` asks a service."""

from collections.abc import Mapping
from typing import Any

from kubefit.client import Client
from kubefit.client.errors import JobStopped, KubefitError, NotFound, Refused, Unavailable, WaitTimeout
from kubefit.client.resources import AnsweredJob, Check, Cluster, Job

__all__ = [
    "AnsweredJob",
    "Check",
    "Client",
    "Cluster",
    "Job",
    "JobStopped",
    "KubefitError",
    "NotFound",
    "Refused",
    "Unavailable",
    "WaitTimeout",
    "simulate",
]


def simulate(request: Mapping[str, Any]) -> dict[str, Any]:
    """Answer a request with a report. Both are plain data. Bad input raises ValueError."""
    from simulator import emulators  # It loads NumPy, which a program that only uses `Client` never needs.

    return emulators.simulate(request)
