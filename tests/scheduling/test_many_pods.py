"""A node's pods behave as a tuple would, however many there are."""

import random

from kubefit.scheduling.many_pods import with_pods, without_pod


def test_pods_keep_their_order_and_earlier_sequences_do_not_change():
    rng, pods, expected, earlier = random.Random(0), (), (), []
    for _ in range(300):
        more = tuple(object() for _ in range(rng.choice([1, 1, 1, 3, 40])))
        pods, expected = with_pods(pods, more), expected + more
        earlier.append((pods, expected))
    for pod in rng.sample(expected, len(expected)):
        pods, expected = without_pod(pods, pod), tuple(each for each in expected if each is not pod)
        if len(expected) % 50 == 1:
            earlier.append((pods, expected))
    assert pods == ()
    for pods, expected in earlier:
        assert (tuple(pods), len(pods), pods[-1], pods[1:]) == (expected, len(expected), expected[-1], expected[1:])
        assert pods + (None,) == (*expected, None)  # noqa: RUF005
