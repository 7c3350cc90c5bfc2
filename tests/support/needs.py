"""Tests that need a program the machine may lack: skipped on a laptop, never in CI."""

import os
import shutil
from pathlib import Path

import pytest


def need(found: object, what: str) -> None:
    """Goes on if `found` is truthy. Otherwise skips the test, or fails it where KUBEFIT_TEST_REQUIRE_ALL is set."""
    if found:
        return
    if os.environ.get("KUBEFIT_TEST_REQUIRE_ALL", "") not in ("", "0"):
        pytest.fail(f"{what} is needed, and KUBEFIT_TEST_REQUIRE_ALL forbids skipping", pytrace=False)
    pytest.skip(f"needs {what}")


def tool(name: str) -> str:
    """The path of a program that .ci/run installs, or else of the one on the PATH."""
    found = shutil.which(name, path=Path(__file__).parents[2] / ".tools/linters/bin") or shutil.which(name)
    need(found, name)
    return found
