"""Users describe kinds of their own in the format of the built-in ones."""

from pathlib import Path

import msgspec
import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.operators.description import KindDescription, PodSetDescription
from kubefit.simulator.operators.registry import Kinds, built_in, read_descriptions
from kubefit.simulator.scrubbing import scrub
from tests.builders import ask, deploy, node, pod
from tests.operator_builders import (
    MODEL_SERVER,
    cpu_in_use,
    custom,
    model_server,
    pod_sets,
    ray_cluster_spec,
    rollout,
)


def described(kind=None, **pod_set):
    return {"group": "example.com", "kind": "Thing", "podSets": [{"template": "spec.template"} | pod_set]} | (
        kind or {}
    )


def test_a_described_kind_is_counted_and_an_undescribed_one_is_unmodelled():
    assert deploy(node(), model_server())["verdict"] == "unknown"
    report = deploy(node(), model_server(), workloadKinds=MODEL_SERVER)
    assert (report["verdict"], pod_sets(report), cpu_in_use(report)) == ("yes", {"servers": (3, 3)}, 3300)


def test_it_counts_in_the_snapshot_too():
    entry = {"kind": "ModelServer", "name": "chat", "replicas": 4}
    report = ask("horizontal", [node(), model_server()], workloads=[entry], workloadKinds=MODEL_SERVER)
    assert (report["workloads"][0]["current"], pod_sets(report)) == (3, {"servers": (4, 3)})


def test_it_replaces_a_built_in_description():
    own = described({"group": "argoproj.io", "kind": "Rollout"}, count={"of": "spec.replicas", "times": 2})
    assert pod_sets(deploy(node(), rollout(2), workloadKinds=own)) == {"pods": (4, 4)}


def test_it_may_be_like_another_kind():
    own = described({"podSets": [{"like": "RayCluster.ray.io", "at": "spec.ray"}]})
    report = deploy(node(), custom("example.com/v1", "Thing", "a", ray=ray_cluster_spec()), workloadKinds=own)
    assert pod_sets(report) == {"head": (1, 1), "gpu": (2, 2)}


def test_a_kind_without_pod_sets_makes_no_pods():
    apps = [pod(), custom("example.com/v1", "Thing", "a")]
    assert deploy(node(), apps, workloadKinds=described({"podSets": []}))["verdict"] == "yes"


@pytest.mark.parametrize(
    ("description", "words"),
    [
        (described(template="spec.tempalte"), "has no containers in spec.tempalte"),
        (described(count="spec.replcias"), "It has no spec.replcias, and no default"),
        (described(each="spec.roles", template=".template"), "it has no spec.roles"),
        (described({"unmodelledIf": ["spec.strategy"]}), "Its spec.strategy may change its pods"),
    ],
)
def test_what_a_description_does_not_find_is_unmodelled(description, words):
    thing = rollout() | {"apiVersion": "example.com/v1", "kind": "Thing"}
    report = deploy(node(), thing, workloadKinds=description)
    assert report["verdict"] == "unknown"
    assert words in report["unmodelled"][0]["message"]


def test_an_object_that_was_stored_without_the_fields_is_unmodelled():
    narrower = Kinds().with_requested(MODEL_SERVER.replace("[spec.instances, 1]", "1"))
    for stored in (scrub(model_server()), scrub(model_server(), narrower)):
        (gap,) = deploy(node(), stored, workloadKinds=MODEL_SERVER)["unmodelled"]
        assert "KUBEFIT_WORKLOAD_KINDS" in gap["message"]


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ("just words", "workloadKinds[0]"),
        ([model_server()], "description of ModelServer: is a manifest"),
        ({"group": "example.com", "kind": "Thing"}, "needs podSets"),
        ([described(), described()], "description of Thing: is given twice"),
        (described({"group": "apps"}), 'group: "apps" is not the API group of a custom kind'),
        (described({"group": "keda.sh", "kind": "ScaledObject"}), "cannot be described"),
        (described({"plural": "../secrets"}), "plural: must be lower-case"),
        (described({"derive": "magic"}), 'derive: "magic" is none of the functions'),
        (described({"suspend": "paused"}), 'suspend: "paused" is not a path'),
        (described({"labels": {"app": "$nmae"}}), "labels.app: $nmae is none of $name"),
        (described({"update": "Gradual"}), "update"),
        (described(cuont=2), 'Did you mean "count"'),
        (described(template=None), "podSets[0]: needs a template, containers"),
        (described(template="spce.template"), 'podSets[0].template: "spce.template" is not a path'),
        (described(template=".template"), "with a dot inside an `each`"),
        (described(template="spec..template"), "is malformed"),
        (described(count="replicas"), 'podSets[0].count: "replicas" is not a path'),
        (described(count=-1), "podSets[0].count"),
        (described(count={"of": 1, "tiems": 2}), 'Did you mean "times"'),
        (described(maxSurge="lots"), "podSets[0].maxSurge: must be a whole number or a percentage"),
        (described(pod={"nodeSelecter": "spec.nodes"}), 'Did you mean "nodeSelector"'),
        (described(containers=[{"resources": {"cpu": 1}}]), "where only requests and limits belong"),
        (
            described(containers=[{"resources": {"requests": {"memory": "2GB"}}}]),
            "containers[0].resources.requests.memory",
        ),
        (described(like="Nothing"), 'podSets[0].like: "Nothing" is not described'),
        (described(**{"as": "CronJob"}), "podSets[0].as"),
        (described(update="BlueGreen", **{"as": "StatefulSet"}), "cannot be StatefulSet for a BlueGreen update"),
    ],
)
def test_a_mistake_is_named_before_any_object_shows_it(description, message):
    with pytest.raises(InputError) as raised:
        deploy(node(), pod(), workloadKinds=description)
    assert message in str(raised.value)


def test_a_wrong_value_names_the_object_and_its_field():
    with pytest.raises(InputError, match=r"ModelServer default/chat: spec\.instances"):
        deploy(node(), model_server("three"), workloadKinds=MODEL_SERVER)


def test_the_built_in_descriptions_pass_the_same_checks():
    written = msgspec.json.encode([*built_in().values()])
    assert [kind.name for kind in read_descriptions(written, "built-in")] == [*built_in()]


def test_the_docs_list_every_built_in_kind_and_every_field():
    page = (Path(__file__).parents[3] / "docs/reference/workload-kinds.md").read_text()
    rows = [line.split(" | ") for line in page.splitlines() if line.count(" | ") == 5]
    listed = {f"{kind}.{row[1].strip('`')}" for row in rows[2:] for kind in row[0][2:].split(", ")}
    assert listed == {name for name, kind in built_in().items() if kind.pod_sets}
    fields = (
        field.encode_name for view in (KindDescription, PodSetDescription) for field in msgspec.structs.fields(view)
    )
    assert [name for name in fields if f"`{name}`" not in page] == []
