"""What the prediction's tests share."""

from tests.builders import ask

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def group(name="g", cpu=4, memory="16Gi", *, more=None, **fields):
    return {"name": name, "resources": {"cpu": cpu, "memory": memory, **(more or {})}, **fields}


def predict(snapshot, apps, *groups, **fields):
    return ask("prediction", snapshot, apps, nodeGroups=list(groups or [group()]), **fields)


def answer(report):
    """The nodes to add, and the fewest that the bound allows."""
    assert report["fits"], report["summary"]
    return report["prediction"]["total"], report["prediction"]["lowerBound"]["total"]


def refusal(report):
    assert report["prediction"] is None
    assert report["fits"] is False
    return report["summary"]


def spread(app, key, **fields):
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", **fields}
    return {"topologySpreadConstraints": [rule | {"labelSelector": {"matchLabels": {"app": app}}}]}


def apart(app, key):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}
