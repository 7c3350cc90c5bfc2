"""Splits the lists on a page with Django's Paginator, and searches them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, QueryDict

from kubefit.api import filters

Json = dict[str, Any]


@dataclass(frozen=True)
class Listing:
    """The visible page of one list. Several lists can share a URL: each reads `?NAME=` and `?NAME-page=`."""

    name: str
    page: "Page[Any]"
    rows: Sequence[Any]
    total: int
    """The length of the list before it was searched."""
    query: str
    searchable: bool
    parameters: QueryDict

    @cached_property
    def kept(self) -> list[tuple[str, str]]:
        """Return the other parameters, which the search form must not lose."""
        own = (self.name, f"{self.name}-page")
        return [(key, value) for key, values in self.parameters.lists() if key not in own for value in values]

    @property
    def previous(self) -> str | None:
        return self._link(self.page.previous_page_number()) if self.page.has_previous() else None

    @property
    def next(self) -> str | None:
        return self._link(self.page.next_page_number()) if self.page.has_next() else None

    def first_page_with(self, **changed: str) -> str:
        """Return the link to the first page, with some parameters changed."""
        parameters = self.parameters.copy()
        for key in (f"{self.name}-page", *changed):
            parameters.pop(key, None)
        parameters.update(changed)
        return f"?{parameters.urlencode()}"

    def _link(self, number: int) -> str:
        parameters = self.parameters.copy()
        parameters[f"{self.name}-page"] = str(number)
        return f"?{parameters.urlencode()}#{self.name}"


def listing(
    request: HttpRequest,
    name: str,
    rows: Sequence[Any] | QuerySet[Any],
    size: int,
    text: Callable[[Any], str] | None = None,
    shown: Callable[[Any], Any] | None = None,
) -> Listing:
    """Return one page of `rows`. `text` gives a row's searchable text. `shown` prepares each visible row."""
    query = request.GET.get(name, "").strip() if text else ""
    whole = Paginator(rows, size)
    matching = Paginator(filters.matching(rows, query, text), size) if text and query else whole
    page = matching.get_page(request.GET.get(f"{name}-page"))
    return Listing(
        name=name,
        page=page,
        rows=[shown(row) if shown else row for row in page.object_list],
        total=whole.count,
        query=query,
        searchable=bool(text) and (whole.num_pages > 1 or bool(query)),
        parameters=request.GET,
    )
