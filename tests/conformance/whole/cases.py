"""The stored whole-cluster cases. README.md, in the folder above, describes their format."""

from pathlib import Path

from tests.conformance import replay
from tests.conformance.cases import Json, read_cases, suites_in

SUITES = suites_in(Path(__file__).parent / "suites")


def suite_path(name: str) -> Path:
    return replay.suite_path(name, SUITES)


def stored_cases() -> dict[str, Json]:
    """Return the cases of every suite, by name."""
    return {case["name"]: case for path in SUITES.values() for case in read_cases(path)}


def kind_and_name(obj: Json) -> str:
    """Return an object's key in `expect`, such as `Deployment/web`."""
    return f"{obj['kind']}/{obj['metadata']['name']}"


def reference_key(reference: Json) -> str:
    """Return the same key for an owner reference, or for a workload as a request or a report names it."""
    return f"{reference['kind']}/{reference['name']}"
