"""Converts the text of flags to the values of request fields. The simulator validates those values."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from kubefit.api.cli import files
from kubefit.api.fields import Style, TextField
from kubefit.api.notation import TAINT, amount, pair, pairs
from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.simulator.instance_types.catalogue import type_named
from kubefit.simulator.kinds import WORKLOAD_KINDS
from kubefit.simulator.manifests import looks_like_manifests, read_documents, read_manifests

Json = dict[str, Any]

_WORKLOAD_KINDS = {"po": "Pod", "pod": "Pod", "pods": "Pod"} | {
    spelling: spec.kind
    for spec in WORKLOAD_KINDS
    for spelling in (spec.short_name, spec.kind.lower(), spec.plural)
    if spelling
}
_LISTS = (Style.NAMES, Style.PAIRS, Style.TEXT_PAIRS)
_RESOURCES = ("cpu", "memory", "pods", "ephemeral-storage")
_INSTANCE_TYPE = re.compile(r"(^|,)[A-Za-z]{2,}:[^/]*$")
_GROUP_LISTS = {"zone": "zones", "instanceType": "instanceType", "arch": "architectures"}
_GROUP_KEYS = (
    "name",
    "like",
    "template",
    "region",
    "maxPods",
    "diskSize",
    "count",
    "max",
    "nodesPerSwitch",
    "switchStrategy",
    "price",
    *_GROUP_LISTS,
    "label",
    "taint",
    "reserved",
)


def flag_for(field: TextField) -> click.Option:
    """Return the option that sets a field of a request: `maxSurge` has `--max-surge`."""
    flag = "--" + re.sub("(?=[A-Z])", "-", field.name).lower()
    if field.style is Style.SWITCH:
        return click.Option([flag], is_flag=True, default=None, help=field.help)
    if field.choices:
        return click.Option([flag], type=click.Choice(field.choices), help=field.help)
    metavar = {Style.WORD: "TEXT", Style.NUMBER: "N"}.get(field.style, "LIST" if field.style in _LISTS else "FILE")
    return click.Option([flag], metavar=metavar, multiple=field.style in _LISTS, help=field.help)


def from_flag(field: TextField, given: Any) -> Any:
    """Return the field's value for what was given to the option of `flag_for`."""
    flag = flag_for(field).opts[0]
    match field.style:
        case _ if given is None:
            return None
        case Style.NUMBER:
            return amount(given, flag)
        case Style.NAMES:
            return [name for text in given for name in text.split(",")]
        case Style.TEXT_PAIRS:
            return pairs(given, flag)
        case Style.PAIRS:
            return {key: amount(text, flag) for key, text in pairs(given, flag).items()}
        case Style.MANIFESTS:
            return files.manifests_in([given])
        case Style.OBJECTS | Style.DOCUMENT:
            return files.documents_in(given)[0]
    return given


def workload_kinds(paths: Iterable[str], earlier: Any = None) -> list[Any]:
    """Return the descriptions in these files, after the `earlier` ones of a request."""
    documents = read_documents(earlier, "workloadKinds") if isinstance(earlier, str) else [earlier or []]
    documents += [document for path in paths for document in files.documents_in(path)]
    return [entry for own in documents for entry in (own if isinstance(own, list) else [own])]


def objects(text: str, flag: str) -> list[Any]:
    """Return the objects in JSON text, or in the file that `text` names."""
    documents = read_documents(text, flag) if text.lstrip().startswith(("[", "{")) else files.documents_in(text)
    return [entry for own in documents for entry in (own if isinstance(own, list) else [own])]


def _kind_named(spelling: str) -> str | None:
    """Return the kind that kubectl would take a word for, with its group if it is a described one."""
    from kubefit.simulator.operators.registry import configured

    word, _, group = spelling.lower().partition(".")
    if word in _WORKLOAD_KINDS and "." not in group.removeprefix("v1."):
        return _WORKLOAD_KINDS[word]
    kinds = (own for own in configured().all() if word in (own.kind.lower(), own.resource, own.short_name))
    return next((own.name for own in kinds if own.pod_sets and group in ("", own.group)), None)


def workloads(targets: tuple[str, ...], *, any_kind: bool = False) -> list[Json]:
    """Parse `deployment/web sts/db` or `deployment web api`, as kubectl does.

    With `any_kind`, a kind that is not known here is passed on, since the request or the service may describe it.
    """
    if len(targets) > 1 and not any("/" in target for target in targets):
        targets = tuple(f"{targets[0]}/{name}" for name in targets[1:])
    found = []
    for target in targets:
        spelling, slash, name = target.partition("/")
        if not slash or not name:
            raise InputError("name a workload as KIND/NAME, such as deployment/web.", object=target)
        kind = _kind_named(spelling) or (spelling if any_kind else None)
        if kind is None:
            hint = did_you_mean(spelling, _WORKLOAD_KINDS) or " Write KIND/NAME, and give the namespace with -n."
            raise InputError(f'"{spelling}" is not a kind of workload.{hint}', object=target)
        found.append({"kind": kind, "name": name})
    return found


def scheduler(text: str) -> str | Json:
    """Return a preset's name, or the KubeSchedulerConfiguration in the file that `text` names."""
    is_file = text == files.STDIN or "." in text or os.sep in text
    return files.mapping_in(text, "KubeSchedulerConfiguration") if is_file else text


def schedulers(texts: Iterable[str]) -> Json:
    """Parse `[LABEL=]SCHEDULER` arguments into schedulers by label."""
    found: Json = {}
    for text in texts:
        label, _, source = text.partition("=") if "=" in text else (Path(text).stem, "", text)
        if label in found:
            raise InputError(f'two are labelled "{label}". Tell them apart with LABEL=FILE.', field="--scheduler")
        found[label] = scheduler(source)
    return found


def node_groups(text: str) -> list[Any]:
    """Return the node groups for `NAME,KEY=VALUE,…`, or for a file that holds node groups, one Node or pools."""
    if ("=" in text or _INSTANCE_TYPE.search(text)) and not os.path.exists(text):
        return [_node_group(text)]
    if not os.path.exists(text) and (machine := type_named(text)):
        raise InputError(f'"{text}" is not a file. Did you mean "{machine.id}"?', field="--node-group")
    if os.path.isdir(text):
        return [_from_template(files.manifests_in([text]))]
    documents = files.documents_in(text)
    if len(documents) == 1 and isinstance(documents[0], dict) and documents[0].keys() == {"nodeGroups"}:
        documents = [documents[0]["nodeGroups"]]
    groups = [item for document in documents for item in (document if isinstance(document, list) else [document])]
    if any(isinstance(group, dict) and looks_like_manifests([group]) for group in groups):
        return [_from_template(read_manifests(groups, text))]
    return groups


def _from_template(manifests: list[Json]) -> Json:
    names = (manifest["metadata"].get("name") for manifest in manifests if manifest["kind"] == "Node")
    has_pools = any(manifest["kind"] in ("NodePool", "ClusterConfig") for manifest in manifests)
    return {"name": next(names, "" if has_pools else "new"), "template": manifests}


def _node_group(text: str) -> Json:
    group: Json = {}
    for index, part in enumerate(text.split(",")):
        key = "" if "=" in part else "instanceType=" if ":" in part else "" if index else "name="
        _set(group, *pair(key + part, "--node-group"))
    return group if "instanceType" in group else {"name": "new"} | group


def _set(group: Json, key: str, value: str) -> None:
    flag = f"--node-group {key}"
    if key in ("name", "like", "switchStrategy", "region", "diskSize"):
        group[key] = value
    elif key == "template":
        group[key] = files.manifests_in([value])
    elif key in ("count", "max", "maxPods", "nodesPerSwitch", "price"):
        group[key] = amount(value, flag)
    elif key in _GROUP_LISTS:
        group.setdefault(_GROUP_LISTS[key], []).append(value)
    elif key in ("label", "reserved"):
        group.setdefault("labels" if key == "label" else key, {}).update([pair(value, flag)])
    elif key == "taint":
        if not (taint := TAINT.fullmatch(value)):
            raise InputError(f'"{value}" is not KEY[=VALUE]:EFFECT.', field=flag)
        group.setdefault("taints", []).append(taint.groupdict(default=""))
    elif key in _RESOURCES or "/" in key or key.startswith("hugepages-"):
        group.setdefault("resources", {})[key] = value
    else:
        hint = ' Did you mean "nvidia.com/gpu"?' if "gpu" in key else did_you_mean(key, (*_GROUP_KEYS, *_RESOURCES))
        raise InputError(f'"{key}" is neither a setting nor a resource.{hint}', field="--node-group")
