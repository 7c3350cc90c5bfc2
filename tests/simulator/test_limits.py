import runpy

import pytest

from simulator import limits


def test_the_environment_overrides_a_limit(monkeypatch):
    monkeypatch.setenv("KUBEFIT_MAX_NODES", "7")
    assert runpy.run_path(limits.__file__)["MAX_NODES"] == 7


@pytest.mark.parametrize("text", ["0", "-1", "1GiB"])
def test_a_bad_limit_stops_start_up(monkeypatch, text):
    monkeypatch.setenv("KUBEFIT_MAX_BODY_BYTES", text)
    with pytest.raises(ValueError, match="KUBEFIT_MAX_BODY_BYTES must be a whole number"):
        runpy.run_path(limits.__file__)
