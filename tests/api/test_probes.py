import threading

from kubefit.workers import broker
from tests.support.backends import until


def test_a_frozen_broker_is_asked_once_and_holds_up_no_probe(api, monkeypatch):
    until(lambda: api.get("/readyz").json()["broker"], "the broker")
    asked, time_out = [], threading.Event()

    def frozen():
        asked.append(threading.current_thread())
        time_out.wait(60)

    monkeypatch.setattr(broker, "depth", frozen)
    try:
        until(lambda: api.get("/readyz") and asked, "the state to expire")
        assert [api.get(route).status_code for route in ("/readyz", "/metrics") * 3] == [200] * 6
        assert [thread.is_alive() for thread in asked] == [True]
    finally:
        time_out.set()
    until(lambda: b"kubefit_broker_up 0.0" in api.get("/metrics").content, "the broker to be missed")
    monkeypatch.undo()
    until(lambda: api.get("/readyz").json()["broker"], "the broker to be back")
