from typing import Any

from django.core.management import BaseCommand

from kubefit.scheduling.text import counted
from kubefit.simulator.store import setup
from kubefit.workers import purging


class Command(BaseCommand):
    """The `kubefit manage purge` command."""

    help = "Removes from stored clusters and jobs every field that no question reads. Stop the service first."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        setup.migrate()
        snapshots, jobs = purging.purge()
        self.stdout.write(f"Rewrote {counted(snapshots, 'snapshot')} and {counted(jobs, 'job')}.")
