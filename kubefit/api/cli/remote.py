"""The commands' side of a service: a client that scrubs manifests before it sends them."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kubefit import Client, NotFound
from kubefit.api.cli.failures import Failure
from kubefit.client.resources import Json
from kubefit.simulator.manifests import Manifest

if TYPE_CHECKING:
    from kubefit.api.cli.remote_scrubbing import RemoteScrubber


class Service:
    """The kubefit service at a URL. Its token is KUBEFIT_TOKEN, since a flag would show in the list of processes."""

    def __init__(self, url: str, descriptions: Any = None) -> None:
        """`descriptions` are the `workloadKinds` by which manifests are scrubbed, beside those of the service."""
        self._descriptions = descriptions
        try:
            self.client = Client(url)
        except ValueError as error:
            raise Failure(str(error)) from None
        self.url = self.client.url

    def reads(self) -> Json | None:
        """Return what the service's plugins read, or None from a release that does not say."""
        try:
            return self.client.reads()
        except NotFound:
            return None

    @cached_property
    def scrubber(self) -> "RemoteScrubber":
        """The scrubber for what the service read when it was first asked."""
        from kubefit.api.cli.remote_scrubbing import RemoteScrubber

        return RemoteScrubber(self.reads(), self._descriptions)

    def put_cluster(self, name: str, manifests: list[Manifest]) -> None:
        self.client.put_cluster(name, manifests)

    def ask(self, request: Json, progress: Callable[[int, int], None]) -> tuple[Json, str | None]:
        """Return the report, as `simulate` would give it, and when the stored cluster's snapshot was taken."""
        if request.get("snapshot") or request.get("apps"):
            request = self.scrubber.scrub_request(request)
        job = self.client.ask(request["kind"], request, on_progress=progress)
        return self.client.report(job), job["snapshotAt"] if job["cluster"] else None
