"""kubefit inside a program whose own packages have the names of kubefit's parts, and under those names itself."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NAMES = ("api", "workers", "simulator", "scheduling")
HOST = """
import api.own, scheduling.own, simulator.own, workers.own
from kubefit import Client, simulate

spec = {"containers": [{"name": "a", "image": "a"}]}
pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec}
groups = [{"name": "g", "instanceType": "aws:m5.large"}]
print(simulate({"kind": "apps", "apps": [pod], "nodeGroups": groups})["verdict"])
print(api.own.NAME, workers.own.NAME, simulator.own.NAME, scheduling.own.NAME)
"""


def python(*arguments, cwd, path=(ROOT,)):
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("layout", ["first on the path", "last on the path", "without __init__.py"])
def test_a_program_keeps_its_own_packages(tmp_path, layout):
    host = tmp_path / "host"
    for name in NAMES:
        (host / name).mkdir(parents=True)
        (host / name / "own.py").write_text(f"NAME = {name!r}")
        if layout != "without __init__.py":
            (host / name / "__init__.py").touch()
    path = (ROOT, host) if layout == "last on the path" else (host, ROOT)
    assert python("-c", HOST, cwd=tmp_path, path=path).split() == ["yes", *NAMES]


def test_an_old_name_is_the_same_module(tmp_path):
    (tmp_path / "simulator").mkdir()  # A folder of data is no package of the program's.
    script = """
import scheduling.framework, kubefit.scheduling.framework, kubefit.simulator.emulators
from simulator.emulators import simulate

print(scheduling.framework is kubefit.scheduling.framework, simulate is kubefit.simulator.emulators.simulate)
print(scheduling.framework.__spec__.name)
"""
    assert python("-c", script, cwd=tmp_path).split() == ["True", "True", "kubefit.scheduling.framework"]


def test_an_old_name_runs_as_a_module(tmp_path):
    assert "prediction" in python("-m", "api.cli", "--help", cwd=tmp_path)
