"""Conformance cases as data. README.md, beside this file, describes the format."""

import copy
import gzip
import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SUFFIX = ".jsonl.gz"


def suites_in(folder: Path) -> dict[str, Path]:
    return {path.name.removesuffix(SUFFIX): path for path in sorted(folder.glob(f"*{SUFFIX}"))}


SUITES = suites_in(Path(__file__).parent / "suites")


def read_cases(path: Path) -> list[Json]:
    data = path.read_bytes()
    return [json.loads(line) for line in (gzip.decompress(data) if path.suffix == ".gz" else data).splitlines() if line]


def write_cases(path: Path, cases: list[Json]) -> None:
    data = "".join(json.dumps(case, separators=(",", ":")) + "\n" for case in cases).encode()
    path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)


def count_steps(cases: list[Json]) -> int:
    return sum(len(case["steps"]) for case in cases)


def pod_key(obj: Json) -> str:
    return f"{obj['metadata'].get('namespace', 'default')}/{obj['metadata']['name']}"


def identity(obj: Json) -> tuple[str, str]:
    return obj["kind"], pod_key(obj)


def unordered(devices: Json) -> Json:
    """Each claim's devices, with their order removed."""
    return {claim: sorted(sorted(device.items()) for device in given) for claim, given in devices.items()}


def advance(snapshot: list[Json], step: Json) -> list[Json]:
    """The snapshot as the real system left it after this step."""
    expect, state = step["expect"], {identity(obj): obj for obj in snapshot}
    for victim in expect.get("victims", []):
        del state["Pod", victim]
    if expect["node"] is not None:
        pod = copy.deepcopy(step["pod"])
        pod["spec"]["nodeName"] = expect["node"]
        for key, value in expect.get("annotations", {}).items():
            pod["metadata"].setdefault("annotations", {})[key] = value if isinstance(value, str) else json.dumps(value)
        state[identity(pod)] = pod
    state |= {identity(obj): obj for obj in step.get("updates", [])}
    return list(state.values())
