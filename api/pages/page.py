"""Defines what all pages share: the template with its context, redirects, and paged lists."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rest_framework.request import Request

from api import paging

Json = dict[str, Any]


class Page(NamedTuple):
    """The name of a template, and the context to render it with."""

    template: str
    context: Json


class Redirect(Exception):
    """Raised while building a page, to send the browser to `url` instead."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.url = url


@dataclass(frozen=True)
class Listing:
    """One page of a list that may be very long. Several can share a URL, each with parameters of its own name."""

    name: str
    rows: Sequence[Any]
    first: int
    last: int
    matching: int
    total: int
    query: str
    searchable: bool
    kept: list[tuple[str, str]]
    """The other parameters, which its search form must not lose."""
    previous: str | None
    next: str | None


def listing(
    request: Request,
    name: str,
    rows: Sequence[Any],
    size: int,
    text: Callable[[Any], str] | None = None,
    shown: Callable[[Any], Any] | None = None,
) -> Listing:
    """Return one page of `rows`. `text` gives a row's searchable text. `shown` prepares each visible row."""
    page_key = f"{name}-page"
    query = request.query_params.get(name, "").strip() if text else ""
    matching, wanted = rows, query.lower()
    if text and query:
        matching = [row for row in rows if wanted in text(row).lower()]
    pages = max(1, -(-len(matching) // size))
    number = min(paging.whole_number(request, page_key, 1, least=1), pages)
    visible = matching[(number - 1) * size : number * size]

    def link(to: int) -> str | None:
        params = request.query_params.copy()
        params[page_key] = str(to)
        return f"?{params.urlencode()}#{name}" if 1 <= to <= pages else None

    return Listing(
        name=name,
        rows=[shown(row) for row in visible] if shown else visible,
        first=(number - 1) * size + 1,
        last=(number - 1) * size + len(visible),
        matching=len(matching),
        total=len(rows),
        query=query,
        searchable=bool(text) and (len(rows) > size or bool(query)),
        kept=[(key, str(value)) for key, value in request.query_params.items() if key not in (name, page_key)],
        previous=link(number - 1),
        next=link(number + 1),
    )
