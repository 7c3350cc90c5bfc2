"""A sound request with one field made odd is refused or answered, and never makes the service or a worker fail."""

import pytest

from kubefit.simulator.schema.request import Request
from kubefit.simulator.store.models import Job
from tests.builders import node
from tests.support.in_process import work
from tests.support.load import deployment, group

ODD = [None, "", "a\0:b", -1, 2**64, 0.5, True, [], [None], ["x"], [{}], {}, {"x": None}, {"x": []}, {"extenders": [1]}]
SOUND = {
    "apps": {"apps": deployment("new")},
    "horizontal": {"apps": deployment(replicas=3)},
    "prediction": {"apps": deployment("new", cpu="6"), "nodeGroups": [group(count=0, cpu="8")]},
    "capacity": {"apps": deployment("new", cpu="2")},
    "drain": {"nodes": ["n1"]},
    "consolidate": {},
    "upgrade": {"nodes": ["n1"]},
    "compare": {"apps": deployment("new"), "schedulers": {"a": "default"}},
}
KIND_OF = {
    "workloads": "horizontal",
    **dict.fromkeys(("maxUtilization", "survive"), "prediction"),
    "limit": "capacity",
    **dict.fromkeys(("nodes", "selector", "each"), "drain"),
    **dict.fromkeys(("maxSurge", "maxUnavailable"), "upgrade"),
    "schedulers": "compare",
}


@pytest.fixture(autouse=True)
def prod(api):
    api.put("clusters/prod/", [node("n1"), node("n2"), deployment()])


def test_each_field_of_a_request(api):
    for field in ("cluster", *Request.__struct_encode_fields__):
        kind = KIND_OF.get(field, "apps")
        for value in ODD:
            response = api.post(f"{kind}/", {"cluster": "prod"} | SOUND[kind] | {field: value})
            assert response.status_code in (202, 400), (field, value)
    work()
    assert Job.objects.filter(status="succeed").count() > 20
    assert [(job.request, job.error) for job in Job.objects.filter(status="stopped")] == []


def test_each_field_of_a_node_group(api):
    for field in ("name", "count", "max", "resources", "like", "template", "reserved", "labels", "taints", "zones"):
        for value in ODD:
            response = api.post("clusters/prod/nodes/", group() | {field: value})
            assert response.status_code in (201, 400), (field, value)
    assert api.ask("apps/?cluster=prod", deployment("new"))["status"] == "succeed"
