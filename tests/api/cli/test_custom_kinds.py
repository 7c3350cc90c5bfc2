"""The command line takes descriptions, and names custom kinds as kubectl does."""

import json
from pathlib import Path

import pytest

from tests.builders import node
from tests.operator_builders import MODEL_SERVER, leader_worker_set, model_server, pod_sets


@pytest.fixture
def cluster(kubefit):
    Path("cluster.json").write_text(json.dumps([node(cpu=16), leader_worker_set(), model_server()]))
    Path("kinds.yaml").write_text(MODEL_SERVER)


@pytest.mark.parametrize("kind", ["lws", "leaderworkersets", "LeaderWorkerSet.leaderworkerset.x-k8s.io"])
def test_a_built_in_description_has_kubectls_names(report, cluster, kind):
    assert pod_sets(report(f"horizontal {kind}/llm --replicas 3 --snapshot cluster.json"))["leader"] == (3, 3)


def test_a_file_describes_a_kind(report, cluster):
    answer = report("horizontal modelserver/chat --replicas 5 --snapshot cluster.json --kinds kinds.yaml")
    assert pod_sets(answer) == {"servers": (5, 5)}


def test_a_pod_set_is_named(report, cluster):
    assert pod_sets(report("vertical lws/llm --pod-set worker --cpu 2 --snapshot cluster.json")) == {"worker": (2, 2)}


def test_pod_sets_are_shown(kubefit, cluster):
    output = kubefit("horizontal lws/llm --replicas 3 --snapshot cluster.json").stdout
    assert "default/llm worker 3 3 cpu 1" in " ".join(output.split())
