"""Parses the short notations that flags, queries and forms share, such as `cpu=2,memory=4Gi` and `30%`."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from kubefit.scheduling.errors import InputError
from kubefit.simulator.manifests import read_documents

Json = dict[str, Any]

_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
TAINT = re.compile(r"(?P<key>[^=:]+)(?:=(?P<value>[^:]*))?:(?P<effect>\w+)")


def pairs(texts: Iterable[str], flag: str) -> dict[str, str]:
    """Parse `a=1,b=2`, the form in which kubectl takes resources and selectors."""
    return dict(pair(part, flag) for text in texts for part in text.split(","))


def selector(texts: Iterable[str]) -> dict[str, str]:
    found = pairs((text.replace("==", "=") for text in texts), "--selector")
    if any(key.endswith("!") for key in found):
        raise InputError("takes only label=value, not !=.", field="--selector")
    return found


def feature_gates(texts: Iterable[str]) -> dict[str, bool]:
    """Parse `A=true,B=false`, as Kubernetes' own programs do."""
    gates = {}
    for part in (part for text in texts for part in text.split(",") if part.strip()):
        gate, _, word = map(str.strip, part.partition("="))
        if not gate or word.lower() not in _BOOLEANS:
            raise InputError(f'"{part.strip()}" is not NAME=true or NAME=false.', field="--feature-gates")
        gates[gate] = _BOOLEANS[word.lower()]
    return gates


def what_if(texts: Iterable[str], field: str = "--what-if") -> Json:
    """Parse `autoscalers=max,growth=1.3,recommendations`, or JSON. The request's own checks find what else is wrong."""
    found: Json = {}
    for text in texts:
        if text.lstrip().startswith("{"):
            found |= read_documents(text, field)[0]
            continue
        for name, equals, value in (map(str.strip, part.partition("=")) for part in text.split(",") if part.strip()):
            if name in ("min", "max") and not equals:
                raise InputError(f'"{name}" needs its name. Write autoscalers={name}.', field=field)
            switch = _BOOLEANS.get(value.lower() or "true", value) if name == "recommendations" else value
            found[name] = growth(value, field) if name == "growth" else switch
    return found


def growth(text: str, field: str | None = None) -> float:
    """Parse a factor such as `1.3`, or the same as `30%` more."""
    if not re.fullmatch(r"[-+]?([0-9]{1,9}(\.[0-9]{0,17})?|\.[0-9]{1,17})%?", text):
        raise InputError(f'"{text[:60]}" is neither a factor such as 1.3 nor a growth such as 30%.', field=field)
    return float(1 + Decimal(text[:-1]) / 100 if text.endswith("%") else text)


def utilization(texts: Iterable[str]) -> dict[str, float]:
    """Parse `cpu=80%`, `cpu=0.8`, or a bare share that applies to both cpu and memory."""
    named = (text if "=" in text else f"cpu={text},memory={text}" for text in texts)
    return {
        resource: amount(share.removesuffix("%"), "--max-utilization") / (100 if share.endswith("%") else 1)
        for resource, share in pairs(named, "--max-utilization").items()
    }


def pair(text: str, flag: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f'"{text}" is not KEY=VALUE.', field=flag)
    return key.strip(), value.strip()


def amount(text: str, flag: str) -> int | float:
    if not re.fullmatch(r"[0-9]{1,18}|[0-9]{0,18}\.[0-9]+", text):
        raise InputError(f'"{text}" is not a number of 0 or more.', field=flag)
    return float(text) if "." in text else int(text)


def probe_pod(resources: Json) -> Json:
    """Return the Pod that stands for a bare size, when copies of that size are counted."""
    spec = {"containers": [{"name": "probe", "image": "probe", "resources": resources}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": spec}
