"""The fields of claims, templates and classes in all their API versions, for warning of misspelt ones."""

from kubefit.scheduling.objects.kinds import FieldTree, with_spec

_SELECTOR = FieldTree(cel=FieldTree("expression"))
_EXACT = "deviceClassName allocationMode count adminAccess"
_INSIDE_EXACT = {
    "selectors": _SELECTOR,
    "tolerations": FieldTree("key operator value effect tolerationSeconds"),
    "capacity": FieldTree("requests", wrapper="requests"),
}


def _request(fields: str, **children: FieldTree) -> FieldTree:
    return FieldTree(f"{_EXACT} {fields}", other="", wrapper="", **_INSIDE_EXACT, **children)


_CLAIM_SPEC = FieldTree(
    devices=FieldTree(
        other="config",
        requests=_request("name", exactly=_request(""), firstAvailable=_request("name")),
        constraints=FieldTree("requests matchAttribute distinctAttribute"),
    )
)

CLAIM = with_spec(_CLAIM_SPEC)
TEMPLATE = with_spec(FieldTree(other="metadata", wrapper="spec", spec=_CLAIM_SPEC))
CLASS = with_spec(FieldTree("extendedResourceName", other="config", selectors=_SELECTOR))
