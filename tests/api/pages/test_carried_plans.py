"""A plan that is carried to Deploy adds the very nodes that the plan has."""

from pathlib import Path

import pytest
import yaml
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

from kubefit.api.pages.forms.form import QuestionForm, RequestForm
from tests.builders import deployment, node

KUBELET = {"maxPods": 20, "kubeReserved": {"cpu": "900m", "memory": "3Gi"}, "evictionHard": {"memory.available": "1Gi"}}
KARPENTER = list(yaml.safe_load_all((Path(__file__).parents[3] / "examples/pools/cluster.yaml").read_text()))
for own in KARPENTER:
    if own["kind"] == "EC2NodeClass":
        own["spec"]["kubelet"] = KUBELET
EKSCTL = {
    "apiVersion": "eksctl.io/v1alpha5",
    "kind": "ClusterConfig",
    "metadata": {"name": "prod", "region": "us-east-1"},
    "nodeGroups": [{"name": "work", "instanceType": "m6i.xlarge", "maxSize": 9, "kubeletExtraConfig": KUBELET}],
}


def sent(form):
    """Return the request that a browser makes by sending this form as it is."""
    data = QueryDict(mutable=True)
    for part in form.with_rows():
        for name, value in RequestForm.entered(part).items():
            data.setlist(part.add_prefix(name), value if isinstance(value, list) else [getattr(value, "text", value)])
    posted = QuestionForm(form.kind, data, MultiValueDict())
    assert posted.is_valid(), [part.errors for part in posted.with_rows()]
    return posted.request()


def added_nodes(api, job):
    def room(own):
        return {name: use["allocatable"] for name, use in own["utilization"].items()}

    nodes = api.get(f"{job['url']}nodes/").json()["results"]
    return {own["name"]: (own["zone"], room(own)) for own in nodes if own["group"]}


@pytest.mark.parametrize(
    ("asked", "selector"),
    [
        pytest.param({"snapshot": KARPENTER}, {"karpenter.sh/nodepool": "general"}, id="Karpenter"),
        pytest.param({"snapshot": KARPENTER, "prices": {"general": 0.5}}, {}, id="a pool's own price"),
        pytest.param({"snapshot": [node(cpu=1), EKSCTL]}, {"topology.ebs.csi.aws.com/zone": "us-east-1b"}, id="eksctl"),
        pytest.param({"nodeGroups": [{"name": "own", "template": [EKSCTL]}]}, {}, id="a pool in a template"),
        pytest.param(
            {"nodeGroups": [{"name": "web", "instanceType": "aws:m7i*"}]},
            {"eks.amazonaws.com/nodegroup": "web"},
            id="a pattern",
        ),
    ],
)
def test_the_nodes_have_the_same_room_labels_and_cost(api, asked, selector):
    plan = api.ask("prediction/", asked | {"apps": [deployment("new", 3, "2", nodeSelector=selector)]})
    form = api.get(f"apps/?from={plan['id']}", Accept="text/html").context["form"]
    deployed = api.ask("apps/", sent(form))
    assert added_nodes(api, deployed) == added_nodes(api, plan) != {}
    assert deployed["verdict"] == plan["verdict"] == "yes"
    assert deployed["report"]["costs"]["added"] == plan["report"]["costs"]["added"]
