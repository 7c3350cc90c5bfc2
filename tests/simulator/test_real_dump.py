"""A dump of real-size objects gives one answer, however it is printed and whether or not it is scrubbed."""

import copy
import hashlib
import io
import json
import random
import tracemalloc

import msgspec
import pytest

from benchmarks.real_dump import FORMATS, RealCluster
from benchmarks.real_objects import with_managed_fields
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects import projection
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.catalog.digests import template_digest, without_defaults
from kubefit.simulator.emulators import simulate
from kubefit.simulator.manifests import ManifestStream, read_manifests, stream_manifests, text
from kubefit.simulator.scrubbing import scrub, scrubbed_manifests

OBJECTS = [*RealCluster(3)]
DEPLOYMENT = next(each for each in OBJECTS if each["kind"] == "Deployment")
REVISIONS = [each for each in OBJECTS if each["kind"] == "ReplicaSet"]


@pytest.fixture(autouse=True)
def streamed(monkeypatch):
    monkeypatch.setattr(text, "LONGEST_DOCUMENT_BYTES", 2**19)


def printed(output, objects=OBJECTS):
    return io.BytesIO(b"".join(FORMATS[output](objects)))


def with_spec(manifest, **fields):
    return manifest | {"spec": manifest["spec"] | fields}


def unstored(manifest):
    stamps = ("resourceVersion", "creationTimestamp")
    return manifest | {"metadata": {key: value for key, value in manifest["metadata"].items() if key not in stamps}}


@pytest.mark.parametrize("output", FORMATS)
def test_it_is_read_as_it_was_printed(output):
    objects = [*map(with_managed_fields, OBJECTS)]
    assert read_manifests(printed(output, objects), "dump") == objects


def test_the_catalog_of_a_file_is_that_of_its_objects_in_half_of_its_size():
    whole, file = Catalog.read(OBJECTS), printed("json", map(with_managed_fields, OBJECTS))
    read_manifests(printed("json"), "dump")  # What is imported is not counted.
    tracemalloc.start()
    streamed = Catalog.read(stream_manifests(file, "dump"))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < len(printed("json").getvalue()) / 2
    assert [*streamed.all(Workload)] == [*whole.all(Workload)]
    assert dict(streamed.manifests) == dict(whole.manifests)
    assert (streamed.node_manifests, streamed.other_manifests) == (whole.node_manifests, whole.other_manifests)


def test_a_rollback_has_one_answer_on_the_objects_the_file_and_what_is_stored():
    back = with_spec(unstored(DEPLOYMENT), template=REVISIONS[4]["spec"]["template"])
    whole, *others = (
        simulate({"kind": "apps", "snapshot": snapshot, "apps": back}) | {"timings": None}
        for snapshot in (OBJECTS, printed("json"), [*scrubbed_manifests(printed("yaml"), "dump")])
    )
    assert whole["fits"]
    assert whole["complete"]
    assert len(whole["placements"]) == DEPLOYMENT["spec"]["replicas"]
    assert others == [whole, whole]


def test_each_revision_keeps_its_own_fields_and_digest():
    template = REVISIONS[0]["spec"]["template"]
    odd = [
        with_spec(REVISIONS[0], template=template | {"spec": template["spec"] | fields})
        for fields in (
            {"hostNetwork": True},
            {"hostNetwork": 1},
            {"securityContext": {"runAsNonRoot": True}},
            {"securityContext": {"runAsNonRoot": 1}},
            {"containers": [{"name": "a", "image": "a"}, {"name": "b", "image": "b"}]},
            {"containers": [{"name": "a", "image": "b"}, {"name": "b", "image": "a"}]},
            {"containers": [{"name": "a", "image": "a:1", "imagePullPolicy": "Always"}]},
            {"containers": [{"name": "a", "image": "a", "imagePullPolicy": "Always"}]},
            {"initContainers": [{"name": "a", "image": "a:1"}]},
            {"initContainers": [{"name": "a", "image": "a:2"}]},
            {"containers": [{"name": "a"}]},
            {"containers": []},
        )
    ]
    revisions = [*REVISIONS[:12], *odd]
    assert [repr(unstored(scrub(each))) for each in revisions] == [repr(scrub(unstored(each))) for each in revisions]
    assert len({scrub(each)["metadata"]["annotations"]["kubefit.io/applied"] for each in revisions}) == len(revisions)


def damaged(manifest, dice):
    """Return a copy in which one value, at any depth, is of another type or has an odd key."""
    manifest = copy.deepcopy(manifest)
    holder, key = manifest, dice.choice([key for key in manifest if key != "kind"])
    while holder[key] and isinstance(holder[key], dict | list) and dice.random() < 0.85:
        holder = holder[key]
        key = dice.choice([*holder] if isinstance(holder, dict) else range(len(holder)))
    holder[key] = dice.choice([None, "", "text", 0, 1, True, 1.5, [], ["a"], [None], [{}], {}, {"a": "b"}, {1: 2}])
    return manifest


def catalog_or_error(manifests):
    try:
        catalog = Catalog.read(manifests, is_snapshot=True)
    except InputError as error:
        return str(error)
    return catalog.entries, json.dumps([*catalog.manifests.values()]), catalog.newer_values, catalog.warnings


def test_a_revision_in_a_stream_is_read_as_it_would_be_alone():
    first, second, third = REVISIONS[:3]
    dice = random.Random(0)
    for _ in range(300):
        spec = json.loads(json.dumps(damaged({"spec": second["spec"]}, dice)))
        revisions = [first, second | spec, third | spec, third]
        assert catalog_or_error(ManifestStream(revisions)) == catalog_or_error(revisions)


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param([{"hostNetwork": True}, {"hostNetwork": 1}], id="1 is not true"),
        pytest.param([{"preemptionPolicy": "Later"}] * 2, id="each has its own newer value"),
        pytest.param([{"containers": [{"image": image}]} for image in ("a", 1)], id="an image is checked"),
        pytest.param(
            [
                {"initContainers": [{"image": a}, {"image": b}], "containers": [{"image": c}]}
                for a, b, c in ("abc", "cab")
            ],
            id="each image stays with its container",
        ),
    ],
)
def test_revisions_that_are_nearly_alike_are_told_apart(fields):
    revisions = [with_spec(each, template={"spec": spec}) for each, spec in zip(REVISIONS, fields, strict=False)]
    assert catalog_or_error(ManifestStream(revisions)) == catalog_or_error(revisions)


def test_the_quick_projection_keeps_what_the_plain_one_does(monkeypatch):
    def refuse(*_, **__):
        raise msgspec.ValidationError

    dice, of_each_kind = random.Random(0), {each["kind"]: unstored(each) for each in OBJECTS}
    objects = [damaged(each, dice) for each in of_each_kind.values() for _ in range(30)]
    quick = [repr(scrub(each)) for each in objects]
    monkeypatch.setattr(projection, "convert", refuse)
    assert quick == [repr(scrub(each)) for each in objects]


@pytest.mark.parametrize(
    "value", ["plain", 'a "b", c: \\/', "\0\b\t\n\x1f", "\x7f", "é😀", 0.5, 2**70, True, {}, [[], 1]]
)
def test_a_digest_is_of_the_text_that_stored_digests_were_made_of(value):
    template = {"spec": {"containers": [{"name": "a", "image": "a:1", "args": [value]}], "affinity": {}}}
    written = json.dumps(without_defaults(template), sort_keys=True)
    assert template_digest(template) == hashlib.sha256(written.encode()).hexdigest()[:32]


def test_growth_rolls_nothing_out():
    report = simulate({"kind": "apps", "snapshot": OBJECTS, "whatIf": {"growth": 1.01}})
    assert {workload["kind"] for workload in report["workloads"]} == {"Deployment", "StatefulSet"}
    assert [workload["name"] for workload in report["workloads"] if "rollout" in workload] == []
