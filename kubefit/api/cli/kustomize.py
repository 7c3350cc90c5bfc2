"""Builds a kustomization with the kustomize or kubectl that is on the PATH."""

import os
import shlex
import shutil
import subprocess

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.text import shown

_COMMANDS = (("kustomize", "build"), ("kubectl", "kustomize"))
_MOST_SECONDS = 300


def build(folder: str) -> bytes:
    """Return the manifests that the kustomization in this folder makes."""
    command = next((command for command in _COMMANDS if shutil.which(command[0])), None)
    if command is None:
        problem = (
            "is a kustomization, and neither kustomize nor kubectl is on the PATH to build it. "
            f"Give the output of `kubectl kustomize {shlex.quote(folder)}`."
        )
        raise InputError(problem, object=folder)
    typed = shlex.join([*command, folder])
    try:
        # As a relative path, a folder's name could pass for an option or for a repository's address.
        built = subprocess.run(
            [*command, os.path.abspath(folder)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_MOST_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"`{typed}` did not end within {_MOST_SECONDS} seconds.", object=folder) from None
    if built.returncode:
        raise InputError(
            f"`{typed}` failed: {shown(built.stderr.decode(errors='replace').strip(), 1000)}", object=folder
        )
    return built.stdout
