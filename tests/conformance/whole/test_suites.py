import pytest

from kubefit.simulator.emulators import prepare, simulate
from kubefit.simulator.manifests import read_manifests
from kubefit.simulator.scrubbing import scrub
from kubefit.simulator.snapshot import Snapshot
from tests.conformance.whole.cases import stored_cases
from tests.conformance.whole.compare import replay

CASES = stored_cases()


def as_the_service_does(request):
    """The service answers from what it has stored, which is scrubbed."""
    snapshot, apps = ([*map(scrub, read_manifests(request.pop(field, []), field))] for field in ("snapshot", "apps"))
    return prepare(request | {"apps": apps}, Snapshot.read(snapshot, scrubbed=True)).answer()


@pytest.mark.parametrize("answer", [simulate, as_the_service_does])
@pytest.mark.parametrize("name", CASES)
def test_kubefit_says_how_the_request_ended(name, answer):
    result = replay(CASES[name], answer=answer)
    if result.differences:
        rerun = f"To see it again: python -m tests.conformance.whole.replay --case {name}"
        pytest.fail(f"{result.in_full()}\n{rerun}", pytrace=False)
