from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from kubefit.api import paging, problems


class View(APIView):
    """The base of the views under /api/v1/."""

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Response:
        response = super().finalize_response(request, response, *args, **kwargs)
        if getattr(response, "exception", False) and response.accepted_renderer.media_type != "text/html":
            response.content_type = problems.MEDIA_TYPE
        return response  # type: ignore[no-any-return]

    def paged(self, rows: Any, paginator: paging.Offsets) -> Response:
        return paginator.get_paginated_response(paginator.paginate_queryset(rows, self.request, self))
