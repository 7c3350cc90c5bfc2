import pytest

from kubefit.simulator.scrubbing import scrub
from tests import builders


@pytest.fixture
def ask():
    """Asks on the whole manifests, and checks that what the service would store of them gets the same answer."""

    def both_ways(kind, snapshot, apps=(), **fields):
        whole = builders.ask(kind, snapshot, [*apps], **fields)
        stored = builders.ask(kind, [*map(scrub, snapshot)], [*map(scrub, apps)], **fields)
        assert whole | {"timings": None} == stored | {"timings": None}
        return whole

    return both_ways
