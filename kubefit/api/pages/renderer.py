"""Draws DRF's browsable API in the pages' own style, for the routes that have no page of their own."""

from collections.abc import Mapping
from typing import Any

import msgspec
from django.template.loader import render_to_string
from rest_framework.renderers import BrowsableAPIRenderer

_MOST_JSON_BYTES = 1 << 18


class PageRenderer(BrowsableAPIRenderer):
    """The DRF renderer that shows a browser a response's JSON, or its error."""

    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Mapping[str, Any] | None = None
    ) -> str:
        assert renderer_context is not None
        request = renderer_context["request"]._request
        if data is None:
            return ""
        if renderer_context["response"].exception:
            return render_to_string("pages/problem.html", {"problem": data}, request)
        text = msgspec.json.format(msgspec.json.encode(data, enc_hook=str))
        context = {"text": text[:_MOST_JSON_BYTES].decode(errors="ignore"), "cut": len(text) > _MOST_JSON_BYTES}
        return render_to_string("pages/data.html", context, request)
