"""`--server` sends what the service's plugins read, although they are not installed here, and no more."""

import json

import pytest

from kubefit.api.cli.failures import Failure
from kubefit.api.cli.remote import Service
from kubefit.api.cli.remote_scrubbing import RemoteScrubber
from tests.builders import manifest, node, pod

SECRET = "hunter2"
SCHEDULER = {"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "Racks"}]}}}]}


def rack(**spec):
    return {"apiVersion": "example.com/v1", "kind": "Rack", "metadata": {"name": "a"}, "spec": spec}


def test_what_only_the_service_reads_arrives_and_nothing_else_is_sent(racks_service):
    def snapshot(**unread):
        annotations = {"example.com/rack": "a"} | unread
        members = [{"annotations": annotations}]
        return [
            node(annotations=annotations),
            rack(parameters={"a": "1"}, annotations={"b": "2"}, members=members, **unread),
            manifest("StorageClass", "a", parameters={"rack": "a"} | unread),
            manifest("Secret", "a", **unread),
        ]

    service = Service(racks_service.url)
    whole = snapshot(password=SECRET)
    sent = [*map(service.scrubber.scrub, whole)]
    assert SECRET not in json.dumps(sent)
    del sent[2]["parametersDigest"]
    assert sent[1:] == snapshot()[1:]
    assert sent[0]["metadata"]["annotations"] == {"example.com/rack": "a"}

    request = {"kind": "apps", "snapshot": whole, "apps": [pod()], "scheduler": SCHEDULER}
    report, _ = service.ask(request, lambda done, total: None)
    assert not report["fits"]
    job = racks_service.get("jobs/").json()["results"][0]
    assert racks_service.get(f"jobs/{job['id']}/request/").json()["snapshot"][1] == sent[1]


def test_an_environment_is_not_sent_because_the_service_reads_it(racks_service):
    with pytest.raises(Failure, match="Rack a: a plugin of the service reads its env"):
        Service(racks_service.url).scrubber.scrub(rack(extra={"env": [{"name": "A", "value": SECRET}]}))


@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
def test_a_secret_is_not_sent_because_the_service_reads_it(kind):
    read = {"kind": kind, "apiVersion": "v1", "plural": f"{kind.lower()}s", "custom": False, "fields": {"data": None}}
    scrubber = RemoteScrubber({"annotations": [], "annotationKeys": [], "parameters": [], "kinds": [read]})
    with pytest.raises(Failure, match="may hold secrets"):
        scrubber.scrub(manifest(kind, "a", data={"a": SECRET}))
    with pytest.raises(Failure, match="may hold secrets"):
        scrubber.kinds()


def test_an_older_service_is_sent_every_annotation_but_copies_of_the_object():
    annotations = {"example.com/watts": "1", "kubectl.kubernetes.io/last-applied-configuration": SECRET}
    sent = RemoteScrubber(None).scrub(pod(annotations=annotations))
    assert set(sent["metadata"]["annotations"]) == {"example.com/watts", "kubefit.io/applied"}
    assert SECRET not in str(sent)
