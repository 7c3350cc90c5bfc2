import threading
from concurrent.futures import ThreadPoolExecutor

from kubefit.simulator.caching import cached_property


class Slow:
    def __init__(self):
        self.started, self.may_finish = threading.Event(), threading.Event()

    @cached_property
    def value(self):
        self.started.set()
        assert self.may_finish.wait(30)
        return object()


def test_threads_share_one_value_and_hold_up_no_other_object():
    slow, quick = Slow(), Slow()
    quick.may_finish.set()
    with ThreadPoolExecutor(2) as pool:
        first, second = (pool.submit(lambda: slow.value) for _ in range(2))
        slow.started.wait()
        assert quick.value is quick.value
        slow.may_finish.set()
    assert first.result() is second.result()
