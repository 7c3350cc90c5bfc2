"""Splits lists into pages of the form `{results, next}`."""

from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import pagination
from rest_framework.exceptions import NotFound
from rest_framework.request import Request

from kubefit.scheduling.errors import InputError

_MOST = 10**9


def whole_number(request: Request, name: str, default: int, least: int) -> int:
    text = request.query_params.get(name)
    if text is None:
        return default
    if not (text.isascii() and text.isdecimal() and len(text) <= 10 and least <= int(text) <= _MOST):
        raise InputError(f"must be a whole number from {least} to {_MOST}", field=name)
    return int(text)


class Offsets(pagination.LimitOffsetPagination):
    """Pagination by limit and offset, for lists that do not change between requests."""

    default_limit = 1000

    def get_limit(self, request: Request) -> int:
        return whole_number(request, "limit", self.default_limit, least=1)

    def get_offset(self, request: Request) -> int:
        return whole_number(request, "offset", 0, least=0)


class AllAtOnce(Offsets):
    """Pagination that returns the whole list unless the client gives a limit."""

    default_limit = _MOST


class Capped(Offsets):
    """Pagination for large rows: a page holds no more than `most`, whatever the client asks for."""

    def __init__(self, most: int) -> None:
        self._most = most

    def get_limit(self, request: Request) -> int:
        return min(super().get_limit(request), self._most)


class NewestFirst(pagination.CursorPagination):
    """Cursor pagination for jobs, so that new jobs do not shift the pages."""

    ordering = ("-created_at", "id")
    page_size_query_param = "limit"

    def get_page_size(self, request: Request) -> int:
        return min(whole_number(request, "limit", 100, least=1), 1000)

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any] | None:
        try:
            return super().paginate_queryset(queryset, request, view)
        except InputError:
            raise
        except (NotFound, ValidationError, ValueError, OverflowError):
            raise InputError("is not one that this service gave out", field="cursor") from None
