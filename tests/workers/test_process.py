"""What a worker's child needs when it is spawned and not forked."""

import os
import subprocess
import sys

TASKS = """
from kubefit.workers import process
from kubefit.workers import broker
print(*{task.__module__ for task in broker.app.tasks.values() if not task.name.startswith("celery.")})
"""


def test_every_task_is_in_the_module_that_sets_django_up(tmp_path):
    """Celery imports the tasks' modules in the order of a set, so a second one would crash every other worker."""
    settings = os.environ | {"KUBEFIT_DATA_DIR": str(tmp_path)}
    modules = subprocess.check_output([sys.executable, "-c", TASKS], env=settings, text=True)
    assert modules.split() == ["kubefit.workers.process"]
