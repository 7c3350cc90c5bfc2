"""Reads a simulation request, a snapshot or node groups from an HTTP request."""

import math
import threading
from io import BytesIO
from typing import Any

from django.http import HttpRequest, QueryDict

from kubefit.api import bodies
from kubefit.api.bodies import BODY, Fields
from kubefit.api.fields import Style, text_fields
from kubefit.api.notation import what_if
from kubefit.api.serving import HUNG_UP
from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.simulator.instance_types.price_file import read_prices
from kubefit.simulator.manifests import looks_like_manifests, read_manifests
from kubefit.simulator.schema.questions import QUESTIONS, QuestionSpec
from kubefit.simulator.schema.request import NodeGroup
from kubefit.simulator.store.packing import PackedList
from kubefit.workers import uploads
from kubefit.workers.uploads import Upload, documents

MOST_WAIT_SECONDS = 120

_NOT_FIELDS = ("wait", "format")
_SERVICE_STYLES = {"cluster": Style.WORD, "labels": Style.TEXT_PAIRS, "callbackUrl": Style.WORD}


def read_request(request: HttpRequest, spec: QuestionSpec) -> dict[str, Any]:
    """Return the request that was posted to this question's route, ready for `kubefit.workers.jobs.submit`."""
    kind, query = spec.name, typed(_query_fields(request.GET), spec.request)
    body = bodies.body_of(request)
    if bodies.is_form(request):
        fields, large = read_form(request)
        asked = typed(fields, spec.request)
        if large:
            asked["snapshot"] = uploads.read_snapshot(large, (asked | query).get("workloadKinds"))
    elif _is_blank(body) and (not spec.subjects or not query.keys().isdisjoint((*spec.subjects, "whatIf"))):
        asked = {}
    else:
        asked = uploads.read_request(body, query.get("workloadKinds"))
    asked |= query
    if asked.get("kind") not in (None, kind):
        raise InputError(f'this route asks "{kind}". Leave it out, or use its own route.', field="kind")
    return asked | {"kind": kind}


def read_check(request: HttpRequest) -> dict[str, Any]:
    """Return the request that a check is to ask. Its `kind` is in the query or the body."""
    kind, body = request.GET.get("kind"), bodies.body_of(request)
    if kind is None and bodies.is_form(request):
        raise InputError("must be in the query, since the body is a form.", field="kind")
    if kind is None and not _is_blank(body):
        kind = uploads.read_request(body).get("kind")
    if not isinstance(kind, str) or kind not in QUESTIONS:
        raise InputError(f"must be one of {', '.join(QUESTIONS)}.", field="kind")
    return read_request(request, QUESTIONS[kind])


def read_form(request: HttpRequest) -> tuple[Fields, list[Upload]]:
    """Return the fields of a question's form, and apart from them the files of its snapshot if they are large."""
    parts = bodies.form_parts(request)
    large = parts.pop("snapshot") if uploads.are_large(parts.get("snapshot", ())) else []
    # A page sends its empty text box beside the files.
    return bodies.fields_of(parts), [part for part in large if part.source != "snapshot" or not _is_blank(part)]


def read_snapshot(request: HttpRequest) -> PackedList:
    """Return the scrubbed manifests of a PUT, from its body or from all the parts of its form."""
    if not bodies.is_form(request):
        return uploads.read_snapshot([bodies.body_of(request)])
    parts = [part for named in bodies.form_parts(request).values() for part in named]
    return uploads.read_snapshot(parts or [Upload(BODY, BytesIO())])


def read_node_groups(request: HttpRequest) -> list[Any]:
    """Return the posted node groups. Bare manifests become a `template`, and the query supplies the other fields."""
    query = typed(_query_fields(request.GET), NodeGroup)
    if bodies.is_form(request):
        groups = [typed(bodies.fields_of(bodies.form_parts(request)), NodeGroup)]
    elif query and not request.body.strip():
        groups = [{}]
    else:
        groups = _flat(documents(request.body, BODY))
        if any(isinstance(group, dict) and looks_like_manifests([group]) for group in groups):
            groups = [{"template": groups}]
    if not groups:
        raise InputError("is an empty list", object=BODY)
    return [group | query if isinstance(group, dict) else group for group in groups]


def read_wait(request: HttpRequest) -> float:
    try:
        seconds = float(request.GET.get("wait", 0))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise InputError(f"must be a number of seconds, up to {MOST_WAIT_SECONDS}", field="wait")
    return min(seconds, MOST_WAIT_SECONDS)


def hung_up(request: HttpRequest) -> threading.Event | None:
    """Return the Event that is set when the client disconnects. Only kubefit's own server provides one."""
    return request.META.get(HUNG_UP)


def refuse_query(request: HttpRequest, *known: str) -> None:
    """Refuse unknown query parameters, so that a typo such as `?gruop=spare` does not delete every group."""
    for name in request.GET:
        if name not in (*known, *_NOT_FIELDS):
            raise InputError(f"is not a parameter of this route.{did_you_mean(name, known)}", field=name)


def typed(fields: Fields, view: type) -> dict[str, Any]:
    """Convert a form's or a query's fields to the values that a JSON body would hold."""
    styles = _SERVICE_STYLES | {name: field.style for name, field in text_fields(view).items()}
    others = {name: values for name, values in fields.items() if name != "prices"}
    read = {name: read_value(name, styles.get(name, Style.DOCUMENT), values) for name, values in others.items()}
    return price_fields(fields.get("prices", [])) | read


def price_fields(values: list[tuple[str, bytes]]) -> dict[str, Any]:
    """Return the request's `prices` from these texts and files, with its `currency` if they name one."""
    found = [read_prices(data, source) for source, data in values]
    currencies = {str(own["currency"]) for own in found if "currency" in own}
    if len(currencies) > 1:
        raise InputError("are in more than one currency", field="prices")
    prices = {name: price for own in found for name, price in own["prices"].items()}
    return ({"prices": prices} if found else {}) | ({"currency": min(currencies)} if currencies else {})


def read_value(name: str, style: Style, values: list[tuple[str, bytes]]) -> Any:
    """Return one field's value. Each of `values` is the name that errors call it by, and what was sent."""
    if name == "whatIf":
        return what_if([_text(data, source) for source, data in values], name)
    if style is Style.MANIFESTS:
        return [manifest for source, data in values for manifest in read_manifests(documents(data, source), source)]
    if style is Style.OBJECTS:
        return _flat([document for source, data in values for document in documents(data, source)])
    if style is Style.NAMES:
        return _names(name, values)
    if style in (Style.PAIRS, Style.TEXT_PAIRS):
        return {key: value for source, data in values for key, value in _pairs(name, style, source, data).items()}
    source, data = values[-1]
    return _text(data, source) if style is Style.WORD else _value(data, source)


def _names(name: str, values: list[tuple[str, bytes]]) -> Any:
    """Parse a list of names from `a,b`, a JSON list, or a repeated field."""
    names: list[Any] = []
    for source, data in values:
        text = _text(data, source)
        if name == "explain" and text.lower() in ("", "true", "1", "false", "0"):
            return text.lower() not in ("false", "0")
        if text.startswith(("[", "- ")):
            names += _flat([_value(data, source)])
        else:
            names += filter(None, map(str.strip, text.split(",")))
    return names


def _pairs(name: str, style: Style, source: str, data: bytes) -> dict[str, Any]:
    """Parse `a=1,b=2` as kubectl writes it, or a JSON or YAML object."""
    text = _text(data, source)
    if "=" in text and not text.startswith("{") and "\n" not in text:
        pairs = [[side.strip() for side in pair.split("=")] for pair in text.split(",")]
        if all(len(pair) == 2 and not pair[0].endswith("!") for pair in pairs):
            return {key: value if style is Style.TEXT_PAIRS else _value(value.encode(), source) for key, value in pairs}
    elif isinstance(value := _value(data, source), dict):
        return value
    raise InputError("must be key=value pairs separated by commas, or an object", field=name)


def _query_fields(query: QueryDict) -> Fields:
    return {name: [(name, text.encode()) for text in query.getlist(name)] for name in query if name not in _NOT_FIELDS}


def _is_blank(upload: Upload) -> bool:
    return not uploads.are_large([upload]) and not upload.read().strip()


def _value(data: bytes, source: str) -> Any:
    first, *others = documents(data, source)
    if others:
        raise InputError("must be one document, not several", field=source)
    return first


def _text(data: bytes, source: str) -> str:
    try:
        return data.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text", field=source) from None


def _flat(found: list[Any]) -> list[Any]:
    return [item for document in found for item in (document if isinstance(document, list) else [document])]
