"""Unpacks an earlier commit, so that it can be timed in turn with the present code."""

import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent


def check_out(commit: str, directory: Path) -> Path:
    """Unpack a commit's code, with the present benchmarks in place of its own."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "-x", "-C", directory], input=archive, check=True)
    shutil.copytree(ROOT / "benchmarks", directory / "benchmarks", dirs_exist_ok=True)
    return directory
