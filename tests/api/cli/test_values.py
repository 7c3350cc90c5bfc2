import pytest

from kubefit.api import notation
from kubefit.api.cli import values
from kubefit.scheduling.errors import InputError


def test_a_node_group_from_a_flag():
    text = (
        "gpu,cpu=32,memory=256Gi,nvidia.com/gpu=4,count=2,max=9,price=1.5,nodesPerSwitch=4,zone=a,zone=b,"
        "label=pool=gpu,label=spot=,taint=gpu:NoSchedule,taint=team=ml:NoExecute,reserved=cpu=100m"
    )
    assert values.node_groups(text) == [
        {
            "name": "gpu",
            "resources": {"cpu": "32", "memory": "256Gi", "nvidia.com/gpu": "4"},
            "count": 2,
            "max": 9,
            "price": 1.5,
            "nodesPerSwitch": 4,
            "zones": ["a", "b"],
            "labels": {"pool": "gpu", "spot": ""},
            "taints": [
                {"key": "gpu", "value": "", "effect": "NoSchedule"},
                {"key": "team", "value": "ml", "effect": "NoExecute"},
            ],
            "reserved": {"cpu": "100m"},
        }
    ]


NODE = {"kind": "Node", "metadata": {"name": "big"}}


@pytest.mark.parametrize(
    ("text", "groups"),
    [
        ("{name: a, like: n1}", [{"name": "a", "like": "n1"}]),
        ("[{name: a}, {name: b}]", [{"name": "a"}, {"name": "b"}]),
        ("name: a\n---\nname: b", [{"name": "a"}, {"name": "b"}]),
        ("nodeGroups: [{name: a}]", [{"name": "a"}]),
        ("{kind: Node, metadata: {name: big}}", [{"name": "big", "template": [NODE]}]),
    ],
)
def test_node_groups_from_a_file(tmp_path, text, groups):
    (tmp_path / "groups.yaml").write_text(text)
    assert values.node_groups(str(tmp_path / "groups.yaml")) == groups


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,memroy=1Gi", 'Did you mean "memory"'),
        ("a,gpu=1", 'Did you mean "nvidia.com/gpu"'),
        ("a,cpu=1,b", '"b" is not KEY=VALUE'),
        ("a,count=-1", 'count: "-1" is not a number'),
        ("a,price=nan", 'price: "nan" is not a number'),
        ("a,taint=gpu", r"is not KEY\[=VALUE\]:EFFECT"),
    ],
)
def test_a_bad_node_group(text, message):
    with pytest.raises(InputError, match=message):
        values.node_groups(text)


@pytest.mark.parametrize("targets", ["deployment/web", "deploy/web", "Deployments.apps/web", "deployment web"])
def test_workloads_are_named_as_for_kubectl(targets):
    assert values.workloads(tuple(targets.split())) == [{"kind": "Deployment", "name": "web"}]


@pytest.mark.parametrize(
    ("target", "message"), [("web", "KIND/NAME"), ("shop/web", "with -n"), ("deploymnet/web", '"deployment"')]
)
def test_a_badly_named_workload(target, message):
    with pytest.raises(InputError, match=message):
        values.workloads((target,))


def test_utilization_is_a_share_or_a_percentage():
    assert notation.utilization(["80%", "memory=.5,pods=1"]) == {"cpu": 0.8, "memory": 0.5, "pods": 1}


def test_a_selector_is_never_read_as_its_opposite():
    assert notation.selector(["a==b,c=d"]) == {"a": "b", "c": "d"}
    with pytest.raises(InputError, match="not !="):
        notation.selector(["a!=b"])


def test_schedulers_are_labelled(tmp_path):
    file = tmp_path / "ours.yaml"
    file.write_text("profiles: []")
    expected = {"binpack": "binpack", "ours": {"profiles": []}, "old": "default"}
    assert values.schedulers(["binpack", str(file), "old=default"]) == expected
    with pytest.raises(InputError, match='two are labelled "ours"'):
        values.schedulers([str(file), "ours=binpack"])
