"""A report's first words answer its own question, in text, in Markdown and in a diff."""

from pathlib import Path

import pytest
import yaml

from tests.builders import deployment, node, running

WEB = running(deployment("web", 1, "3", labels={"app": "web"}), "n1")
BUDGET = {
    "apiVersion": "policy/v1",
    "kind": "PodDisruptionBudget",
    "metadata": {"name": "web"},
    "spec": {"maxUnavailable": 0, "selector": {}},
}
LARGE = deployment("large", 1, "8")
FULL = [node("n1", cpu=4), *WEB]
SPARE = [*FULL, node("n2", cpu=4)]


@pytest.mark.parametrize(
    ("command", "snapshot", "words", "exit_code"),
    [
        ("consolidate", SPARE, "Can be consolidated", 0),
        ("consolidate", FULL, "Every node stays", 0),
        ("consolidate -f large.yaml", FULL, "Does not fit", 1),
        ("prediction deployment/web --replicas 2 --node-group more,like=n1", FULL, "There is a plan", 0),
        ("prediction deployment/web --replicas 2 --node-group more,like=n1", SPARE, "Fits", 0),
        ("prediction deployment/web --replicas 3 --node-group more,like=n1,max=1", FULL, "There is no plan", 1),
        ("upgrade", FULL, "Would finish", 0),
        ("upgrade", [*FULL, BUDGET], "Would not finish", 1),
        ("drain n1", FULL, "Does not fit", 1),
        ("drain n1 --require-eviction", [*SPARE, BUDGET], "Blocked", 1),
        ("pending", FULL, "Nothing is stuck", 0),
        ("pending", [*FULL, LARGE], "Pods are stuck", 1),
    ],
)
def test_the_headline_answers_the_question(kubefit, command, snapshot, words, exit_code):
    Path("cluster.yaml").write_text(yaml.dump_all(snapshot))
    Path("large.yaml").write_text(yaml.dump(LARGE))
    command += " --snapshot cluster.yaml"
    result = kubefit(command)
    assert (result.stdout.partition(". ")[0], result.exit_code) == (words, exit_code), result.output
    assert kubefit(f"{command} -o markdown").stdout.splitlines()[0].endswith(f" {words}")
    Path("report.json").write_text(kubefit(f"{command} -o json").stdout)
    assert kubefit("diff report.json report.json").stdout.startswith(f"{words}. ")
