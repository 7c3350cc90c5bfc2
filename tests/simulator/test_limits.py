import runpy

import pytest

from kubefit.scheduling.errors import LimitExceeded
from kubefit.simulator import limits
from kubefit.simulator.emulators import simulate
from tests.builders import deployment, node, pod


def test_the_environment_overrides_a_limit(monkeypatch):
    monkeypatch.setenv("KUBEFIT_MAX_NODES", "7")
    assert runpy.run_path(limits.__file__)["MAX_NODES"] == 7


@pytest.mark.parametrize("text", ["0", "-1", "1GiB"])
def test_a_bad_limit_stops_start_up(monkeypatch, text):
    monkeypatch.setenv("KUBEFIT_MAX_BODY_BYTES", text)
    with pytest.raises(ValueError, match="KUBEFIT_MAX_BODY_BYTES must be a whole number"):
        runpy.run_path(limits.__file__)


@pytest.mark.parametrize(
    ("setting", "fields"),
    [
        ("MAX_NODES", {"snapshot": [node("a"), node("b"), node("c")]}),
        ("MAX_NODES", {"nodeGroups": [{"name": "more", "like": "a", "count": 2}]}),
        ("MAX_PODS", {"snapshot": [node("a"), pod("a"), pod("b"), pod("c")]}),
        ("MAX_PODS", {"apps": deployment(replicas=3)}),
        ("MAX_TRIALS", {"trials": 3}),
        ("MAX_DEPTH", {"snapshot": "[[[[]]]]"}),
    ],
)
def test_a_refusal_names_its_setting(monkeypatch, setting, fields):
    monkeypatch.setattr(limits, setting, 2)
    with pytest.raises(LimitExceeded, match=rf"the limit of 2 .*\(KUBEFIT_{setting}\)"):
        simulate({"kind": "apps", "snapshot": node("a"), "apps": pod("new")} | fields)
