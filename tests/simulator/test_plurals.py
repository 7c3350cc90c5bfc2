"""Messages agree with their counts."""

import pytest

from tests.builders import ask, deploy, deployment, node, pod, warned


@pytest.mark.parametrize(("replicas", "words"), [(1, "0 of 1 pod fit."), (2, "0 of 2 pods fit.")])
def test_pods_that_do_not_fit(replicas, words):
    assert deploy([node()], deployment("web", replicas, "9"))["summary"].startswith(words)


@pytest.mark.parametrize(("replicas", "words"), [(1, "1 pod, which was"), (2, "2 pods, which were")])
def test_pods_that_the_snapshot_lacked(replicas, words):
    assert warned(deploy([node(), deployment("old", replicas, "1")], pod("new")), words)


@pytest.mark.parametrize(("count", "words"), [(4, "1 more falls short too."), (5, "2 more fall short too.")])
def test_workloads_that_are_not_named(count, words):
    assert deploy([node()], [deployment(f"web{n}", 1, "9") for n in range(count)])["summary"].endswith(words)


@pytest.mark.parametrize(("count", "words"), [(1, "would place it."), (2, "would place 2 of them.")])
def test_pending_pods_that_new_nodes_would_place(count, words):
    waiting = [pod(f"web{n}", "1") for n in range(count)]
    assert ask("pending", [node(), pod("filler", "4", on="n1"), *waiting])["summary"].endswith(words)
