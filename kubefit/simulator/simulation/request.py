"""Reads a request's plain data into the typed request of its question."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec.structs import replace

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.text import listed
from kubefit.simulator import limits
from kubefit.simulator.manifests import read_documents, read_manifests, stream_manifests
from kubefit.simulator.schema.questions import QUESTIONS, QuestionSpec
from kubefit.simulator.schema.request import Request, SchedulerChoice
from kubefit.simulator.simulation.allowing import check_allow
from kubefit.simulator.simulation.version import version_as_text

_MANIFEST_FIELDS = ("snapshot", "apps")


def read_request(data: Mapping[str, Any]) -> Request:
    if not isinstance(data, Mapping):
        raise InputError("must be a mapping of fields.", object="request")
    if data.get("cluster") is not None:
        problem = "names a stored cluster, which only the service has. Pass its manifests as snapshot."
        raise InputError(problem, object="request", field="cluster")
    spec = _question_of(data)
    fields = {name: value for name, value in data.items() if value is not None and name not in _MANIFEST_FIELDS}
    for name in [name for name in fields if name not in spec.own_fields]:
        if (owners := [other.name for other in QUESTIONS.values() if name in other.own_fields]) and fields.pop(name):
            raise InputError(f"belongs to {listed(owners, None)}, not to {spec.name}.", object="request", field=name)
    fields["kubernetesVersion"] = version_as_text(fields.get("kubernetesVersion"))
    request = decode(fields, spec.request, object="request")
    check_allow(request.allow)
    if (request.trials or 1) > limits.MAX_TRIALS:
        raise LimitExceeded(f"is over {limits.named('MAX_TRIALS')}.", object="request", field="trials")
    read_manifests({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": request.namespace}}, "namespace")
    snapshot = stream_manifests(data.get("snapshot"), "snapshot")
    return replace(request, snapshot=snapshot, apps=read_manifests(data.get("apps"), "apps"))


def _question_of(data: Mapping[str, Any]) -> QuestionSpec:
    if data.get("kind") is None:
        raise InputError('needs the field "kind".', object="request")
    choices: Any = Literal[tuple(QUESTIONS)]
    return QUESTIONS[decode(data["kind"], choices, object="request", field="kind")]


def read_scheduler(choice: SchedulerChoice) -> SchedulerChoice:
    """Return a preset's name, or the parsed configuration if the text is more than a name."""
    if not isinstance(choice, str) or ":" not in choice:
        return choice.strip() if isinstance(choice, str) else choice
    documents = read_documents(choice, "scheduler")
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise InputError("must be a preset's name or one KubeSchedulerConfiguration.", field="scheduler")
    return documents[0]
