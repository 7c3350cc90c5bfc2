"""Defines the short forms that change something: storing a cluster, adding nodes to one, and saving a check."""

from typing import Any

from django import forms

from kubefit.api.pages.forms.boxes import Contents, Manifests
from kubefit.api.pages.forms.fields import Checkbox, Field, Names, NodeCount, Resources
from kubefit.api.pages.forms.form import RequestForm
from kubefit.api.pages.forms.layout import callback_field
from kubefit.scheduling.text import counted
from kubefit.simulator.store import packing
from kubefit.workers import clusters


class _Name(Field):
    """A field for the name of a cluster or a check."""

    def parse(self, text: str) -> str:
        clusters.check_name(text)
        return text


class _Dump(Manifests):
    """A field for the files of a snapshot, with no text box. They are kept while the form is corrected."""

    layout = "files"

    def parse(self, text: Contents) -> packing.PackedList:
        return clusters.packed_snapshot(super().parse(text))


class ChangeForm(RequestForm):
    """A short form with one button. It is part of another page, and has a page of its own after an error."""

    title: str
    button: str
    layout: tuple[Field, ...]
    needed: tuple[str, ...]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, fields=self.layout, **kwargs)

    def clean(self) -> None:
        for name in self.needed:
            if name not in self.errors and self.cleaned_data[name] is None:
                self.add_error(name, f"{self.fields[name].label}: is missing.")


class StoreClusterForm(ChangeForm):
    """The form that creates a cluster, or replaces its snapshot."""

    title, button, needed = "Store a cluster", "Store", ("cluster", "snapshot")
    layout = (
        _Name("cluster", "Name", placeholder="e.g. prod"),
        _Dump("snapshot", "Snapshot, as JSON or YAML", wide=True),
    )

    def clean(self) -> None:
        super().clean()
        if self.errors or not (old := clusters.find(self.cleaned_data["cluster"])):
            return
        manifests = packing.unpack_manifests(self.cleaned_data["snapshot"].data)
        nodes = old.overview["objects"].get("Node", 0) - sum(old.overview["nodeGroups"].values())
        # The answer names the cluster, so that it cannot count for another one.
        agreed = f"empty-{old.name}"
        if nodes > 0 and agreed not in self.data and not any(manifest["kind"] == "Node" for manifest in manifests):
            self.fields[agreed] = Checkbox(agreed, f"Yes, replace {old.name} with a cluster that has no nodes")
            raise forms.ValidationError(
                f"This file has no nodes, and {old.name} has {counted(nodes, 'node')}. Storing it would replace them "
                "and all that runs on them. Is that what you want?"
            )


class AddNodesForm(ChangeForm):
    """The form that adds a group of simulated nodes to a stored cluster."""

    title, button, needed = "Add simulated nodes", "Add nodes", ("name",)
    layout = (
        Field("name", "Group name"),
        NodeCount("count", "Count", placeholder="1"),
        Resources("resources", "Resources", placeholder="e.g. cpu=8, memory=32Gi", wide=True),
        Field("like", "Or copy a node", placeholder="node name"),
        Names("zones", "Zones", placeholder="e.g. a, b"),
    )

    def clean(self) -> None:
        super().clean()
        if "resources" in self.errors:
            return
        resources = self.cleaned_data["resources"]
        if bool(resources) == bool(self.cleaned_data["like"]):
            self.add_error("resources", "Give either the resources of each node, or a node to copy.")
        elif resources and not resources.keys() >= {"cpu", "memory"}:
            self.add_error("resources", "Resources: needs both cpu and memory, as in cpu=8, memory=32Gi.")


class SaveCheckForm(ChangeForm):
    """The form that saves a job's question as a standing check."""

    title, button, needed = "Save as a check", "Save", ("check",)
    layout: tuple[Field, ...] = (_Name("check", "Name of the check", placeholder="e.g. lose-a-zone", wide=True),)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.layout += tuple(callback_field("whenever the verdict changes"))
        super().__init__(*args, **kwargs)
        self.fields["check"].widget.attrs["autofocus"] = True
