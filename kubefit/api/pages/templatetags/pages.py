"""Defines the template filters that format numbers, times and statuses."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import mark_safe
from django.utils.timesince import timesince
from django.utils.timezone import now

from kubefit.api.pages import gauges
from kubefit.scheduling.objects.devices import Meter
from kubefit.scheduling.text import counted, listed, number, rounded_amount
from kubefit.simulator.schema.questions import QUESTIONS
from kubefit.simulator.schema.report import verdict_of
from kubefit.simulator.schema.verdict_words import report_words, verdict_words

register = template.Library()

_STATUSES = {
    "queuing": ("Queuing", "wait"),
    "processing": ("Running", "wait"),
    "succeed": ("Succeeded", "none"),
    "failed": ("Failed", "bad"),
    "stopped": ("Stopped", "none"),
}
"""The words and the tone of each status."""
_VERDICT_TONES = {"yes": "good", "no": "bad", "unknown": "warn"}

register.filter("number", number)
register.filter("counted", counted)
register.filter("listed", listed)
register.filter("verdict_of", verdict_of)
register.filter("report_words", report_words)
register.filter("percent_of", gauges.percent)


@register.filter
def amount(value: int, resource: str) -> str:
    return rounded_amount(resource, value)


@register.filter
def requests(amounts: dict[str, int] | None, claims: Sequence[str] = ()) -> str:
    asked = [(resource, value) for resource, value in (amounts or {}).items() if value and resource != "pods"]
    words = (f"{rounded_amount(resource, value)}\N{NO-BREAK SPACE}{resource}" for resource, value in asked)
    return ", ".join([*words, *claims]) or "Nothing"


@register.filter
def shortened(text: str, longest: int) -> str:
    """Cut a long text after a sentence, or else after a word, unless that would leave little of it."""
    if len(text) <= longest:
        return text
    for ending in (". ", " "):
        if (end := text.rfind(ending, 0, longest + 1)) > longest / 4:
            return f"{text[:end]}{ending}…"
    return f"{text[:longest]}…"


@register.filter
def gauge(meter: Meter) -> gauges.Gauge:
    return gauges.Gauge(meter.resource, meter.total, meter.used, meter.used, meter.total)


@register.filter
def label_in(resource: str, labels: dict[str, str]) -> str:
    return labels.get(resource, resource)


@register.filter
def state_words(state: str) -> str:
    return gauges.STATES[state].capitalize()


@register.filter
def spaced(name: str) -> str:
    """Let the name of a plugin or a resource wrap between its words or after a slash, in a narrow column."""
    words = re.split(r"(?<=[a-z])(?=[A-Z])|(?<=/)", name)
    return format_html_join(mark_safe("<wbr>"), "{}", ((word,) for word in words))


@register.filter
def total(counts: dict[str, int]) -> int:
    return sum(counts.values())


@register.filter
def kind_title(kind: str) -> str:
    return QUESTIONS[kind].title


@register.filter
def status_words(status: str, kind: str = "") -> str:
    return verdict_words(status, kind) if status in _VERDICT_TONES else _STATUSES[status][0]


@register.filter
def tone(status: str) -> str:
    return _VERDICT_TONES.get(status) or _STATUSES[status][1]


@register.filter
def pairs(mapping: dict[str, Any] | None) -> list[tuple[str, Any]]:
    """Return a mapping's items. In a template, `mapping.items` would find a user's key named "items" first."""
    return list((mapping or {}).items())


@register.filter
def ago(time: datetime | str) -> str:
    when = datetime.fromisoformat(time) if isinstance(time, str) else time
    said = "just now" if (now() - when).total_seconds() < 60 else f"{timesince(when, depth=1)} ago"
    return format_html('<time datetime="{}" title="{}">{}</time>', when.isoformat(), moment(when), said)


@register.filter
def moment(when: datetime) -> str:
    """Return a time to the second, for events that may be too close together for `ago` to tell apart."""
    return f"{when:%F %T} UTC"


@register.filter
def seconds_until(start: datetime, end: datetime) -> str:
    seconds = (end - start).total_seconds()
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"
