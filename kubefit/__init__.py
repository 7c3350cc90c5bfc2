"""kubefit's Python interface: `simulate` answers in this process, and `Client` asks a service."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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
    from kubefit.simulator import emulators  # It loads NumPy, which `Client` does not need.

    return emulators.simulate(request)


if not TYPE_CHECKING:  # A type checker would take any name for one of this module's.

    def __getattr__(name: str) -> Any:
        """Load the client on first use, so that importing a part of kubefit does not load urllib3."""
        if name in __all__:
            for module in ("client", "client.errors", "client.resources"):
                if found := getattr(import_module(f"kubefit.{module}"), name, None):
                    return found
        raise AttributeError(f"module 'kubefit' has no attribute {name!r}")
