"""Connects the pages to DRF's browsable API."""

from collections.abc import Mapping
from typing import Any

from rest_framework.renderers import BrowsableAPIRenderer


class PageRenderer(BrowsableAPIRenderer):
    """The DRF renderer that draws a route's HTML page."""

    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Mapping[str, Any] | None = None
    ) -> str:
        # DRF loads its renderers before it has defined the view classes, and the pages import those.
        from api.pages.routes import draw

        assert renderer_context is not None
        return "" if data is None else draw(renderer_context["request"], renderer_context["response"], data)
