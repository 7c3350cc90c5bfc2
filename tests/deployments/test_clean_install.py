"""The wheel in a new environment outside the checkout, with nothing but the dependencies that it declares."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.needs import need
from tests.support.service import Service

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OLDEST_PYTHON = PROJECT["requires-python"].removeprefix(">=")
[IMAGES_PYTHON] = set(re.findall(r"FROM python:([0-9.]+)", (ROOT / "Dockerfile").read_text()))
UV = Path(sys.executable).with_name("uv")

INSTALLS = {
    "the lowest versions allowed": (OLDEST_PYTHON, ["--resolution=lowest-direct"]),
    "as the Dockerfile does": (IMAGES_PYTHON, ["--constraint", ROOT / "constraints.txt"]),
    "the newest versions": ("3.13", []),
}


def find_python(version):
    """On the PATH, or where .ci/run installs it."""
    name = f"python{version}"
    if sys.version.startswith(f"{version}."):
        return sys.executable
    found = shutil.which(name, path=ROOT / f".tools/{name}/bin") or shutil.which(name)
    # A version manager's shim is on the PATH even where its version is not selected.
    return found if found and subprocess.run([found, "-V"], capture_output=True).returncode == 0 else None


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


def install(wheel, home, python, options):
    subprocess.run([UV, "venv", "--quiet", "--no-python-downloads", "--python", python, home], check=True)
    # uv takes only what is named to it as direct, so the wheel's own requirements are named too.
    packages = [wheel, *PROJECT["dependencies"]]
    subprocess.run([UV, "pip", "install", "--quiet", "--python", home, *options, *packages], cwd=home, check=True)
    return home / "bin/kubefit"


@pytest.mark.parametrize(("version", "options"), INSTALLS.values(), ids=INSTALLS)
def test_the_main_job_runs(tmp_path, wheel, postgres_and_redis, monkeypatch, version, options):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # It could put the checkout ahead of the wheel.
    need(python := find_python(version), f"Python {version}")
    program = install(wheel, tmp_path / "venv", python, options)
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    assert not (packages / "pytest").exists()
    assert (packages / "kubefit/simulator/instance_types/tables/NOTICE.md").exists()
    assert b"gcp:a3-highgpu-8g" in subprocess.check_output([program, "instance-types", "h100"], cwd=tmp_path)
    postgres, redis = postgres_and_redis
    servers = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url}

    for name, settings in (("embedded", {}), ("servers", servers)):
        with Service(tmp_path / name, "--example", "--workers=1", env=settings, program=program) as service:
            assert f"@{packages}/kubefit/api/example/shop.yaml" in service.log
            job = service.post("apps/?cluster=example&wait=120", data=(ROOT / "examples/shop.yaml").read_bytes()).json()
            assert (job["status"], job["summary"]) == ("succeed", "All 14 pods fit.")
            for route in (job["url"], "", "apps/", "docs/", "schema/", "/metrics", "/readyz", "/static/pages/base.css"):
                assert service.get(route, headers={"Accept": "text/html, */*"}).status_code == 200, route
            assert service.stop() == 0
            assert "Traceback" not in service.log

    question = [
        "prediction",
        "-f",
        ROOT / "examples/shop.yaml",
        "--node-group=a,cpu=4,memory=16Gi,zone=a,zone=b,zone=c",
    ]
    assert json.loads(service.run(*question, "-o", "json", check=True).stdout)["prediction"]["total"] > 0
    # Many modules import a library only when it is needed, so no one job would meet them all.
    imported = subprocess.run([packages.parents[2] / "bin/python", "-c", IMPORT_ALL], env=service.env, cwd=tmp_path)
    assert imported.returncode == 0


IMPORT_ALL = """
import ast, importlib, importlib.metadata
from kubefit.simulator.store import setup

setup.start()
for file in importlib.metadata.files("kubefit"):
    for statement in ast.walk(ast.parse(file.read_text())) if file.suffix == ".py" else ():
        if isinstance(statement, ast.Import):
            for alias in statement.names:
                importlib.import_module(alias.name)
        elif isinstance(statement, ast.ImportFrom):
            importlib.import_module(statement.module)
"""
