from typing import Any

from django.core.management.base import BaseCommand

from kubefit.simulator.store import setup
from kubefit.workers import delivering


class Command(BaseCommand):
    """The command that shows the secret with which a receiver checks a callback's signature."""

    help = "Print the secret that signs callbacks."

    def handle(self, **_: Any) -> str:
        setup.migrate()
        return delivering.signing_secret()
