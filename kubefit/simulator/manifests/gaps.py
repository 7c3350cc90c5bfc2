"""Marks what a dump is known to lack. The mark is an object among the others, so it is stored and sent with them."""

from kubefit.simulator.manifests.names import Manifest

SOME_NAMESPACES = "some-namespaces"
COLLECTION_ERRORS = "collection-errors"

_API_VERSION, _KIND = "kubefit/v1", "DumpGap"
_WARNINGS = {
    SOME_NAMESPACES: (
        "The dump seems to hold only some namespaces, so the nodes may be fuller than they look. "
        "`kubectl cluster-info dump -A` and `kubefit sync` take them all."
    ),
    COLLECTION_ERRORS: (
        "The support bundle could not collect some objects that bear on scheduling. See its *-errors.json files."
    ),
}


def gap(name: str) -> Manifest:
    return {"apiVersion": _API_VERSION, "kind": _KIND, "metadata": {"name": name}}


def warning_of_gap(manifest: Manifest) -> str | None:
    """Return the warning that a mark stands for, or None for any other object."""
    if manifest["kind"] != _KIND or manifest.get("apiVersion") != _API_VERSION:
        return None
    return _WARNINGS.get((manifest.get("metadata") or {}).get("name", ""))
