import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kubefit.simulator.emulators import simulate
from kubefit.simulator.manifests import read_documents

ROOT = Path(__file__).parents[3]
CLUSTER = "--snapshot examples/cluster.yaml"
SHOP = f"{CLUSTER} -f examples/shop.yaml"
SHOP_TEXT = (ROOT / "examples/shop.yaml").read_text()
HUGE = SHOP_TEXT.replace('cpu: "1"', 'cpu: "64"')
CUSTOM = """
apiVersion: example.com/v1
kind: Fleet
metadata: {name: f}
spec: {replicas: 2, template: {spec: {containers: [{name: a}]}}}
"""


def untimed(report):
    return report | {"timings": None}


@pytest.mark.parametrize("name", ["cluster.yaml", "shop.yaml", "pending.yaml", "wasteful.yaml"])
def test_the_examples_are_those_that_the_service_loads(name):
    assert (ROOT / "examples" / name).read_text() == (ROOT / "kubefit/api/example" / name).read_text()


def documented():
    page = (ROOT / "docs/reference/command-line.md").read_text()
    return [line for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL) for line in block.splitlines()]


@pytest.mark.parametrize("line", documented(), ids=lambda line: line.split()[1])
def test_the_documented_commands_fit_and_show_their_own_section(kubefit, line):
    own = {
        "apps": r"shop/web +Deployment +9 +9",
        "horizontal": r"search/api +Deployment +10 +10",
        "vertical": r"In place +Moved +No room\n +3 +0 +0",
        "prediction": r"Nodes to add\n.*\n +general +\d",
        "capacity": r"Copies that fit: 9\n.*Insufficient cpu",
        "drain": r"small-a +yes +1 +0",
        "compare": r"default +yes +14.*\n +binpack +yes +14",
        "consolidate": r"Nodes to remove\n(.*\n)+Why the others stay",
        "upgrade": r"6 +1 +small-c +zone-c +0 +1 +0",
        "pending": r"No pod is waiting for a node",
    }
    result = kubefit(line.removeprefix("kubefit "))
    assert (result.exit_code, result.stderr) == (0, "")
    assert re.search(own[line.split()[1]], result.stdout), result.stdout


def test_the_report_is_that_of_the_library(report):
    request = {"kind": "apps", "snapshot": (ROOT / "examples/cluster.yaml").read_text(), "apps": SHOP_TEXT}
    request |= {"seed": 5, "scheduler": "binpack", "order": "largest-first", "trials": 2, "explain": ["shop/database"]}
    line = f"apps {SHOP} --seed 5 --scheduler binpack --order largest-first --trials 2 -n shop --explain database"
    assert untimed(report(line)) == untimed(simulate(request))
    assert untimed(report(f"{line} --tie-break fixed")) == untimed(simulate(request | {"tieBreak": "fixed"}))


def test_yaml_says_what_json_says(kubefit, report):
    line = "apps -f examples/shop.yaml --node-group y,cpu=32,memory=64Gi,count=1,zone=1e3 --explain"
    [as_yaml] = read_documents(kubefit(f"{line} -o yaml").stdout, "output")
    assert untimed(as_yaml) == untimed(report(line))
    assert (as_yaml["nodes"][0]["zone"], as_yaml["nodes"][0]["group"], len(as_yaml["explanations"])) == ("1e3", "y", 14)


def test_what_does_not_fit_exits_with_1_and_says_why(kubefit):
    result = kubefit(f"apps {CLUSTER} -f -", HUGE)
    assert result.exit_code == 1
    assert result.stdout.startswith("Does not fit.")
    assert re.search(r"Why not\n +shop/checkout\n.*64.*\n +0/7 nodes are available: ", result.stdout)


def test_a_namespace_is_given_to_objects_without_one(report):
    answer = report(f"apps {CLUSTER} -n staging -f -", SHOP_TEXT.replace(", namespace: shop", ""))
    assert {workload["namespace"] for workload in answer["workloads"]} == {"staging"}


def test_options_override_a_request_file(report):
    Path("request.json").write_text(json.dumps({"kind": "capacity", "limit": 1000, "apps": SHOP_TEXT}))
    assert not report(f"capacity {CLUSTER} -f request.json")["fits"]
    assert report(f"capacity {CLUSTER} -f request.json --limit 1")["fits"]


@pytest.mark.parametrize(
    ("flags", "code", "opening"),
    [
        ("", 1, "Unknown. The answer is incomplete."),
        ("-o markdown", 1, "### ⚠️ Unknown"),
        ("--allow Other", 1, "Unknown."),
        ("--allow Other,Fleet", 0, "Fits."),
        ("--allow Other --allow Fleet/default/f", 0, "Fits."),
        ("--allow Fleet/f", 2, ""),
    ],
)
def test_a_gate_passes_only_a_yes(kubefit, flags, code, opening):
    result = kubefit(f"apps {SHOP} -f - --strict {flags}", CUSTOM)
    assert (result.exit_code, result.stdout[: len(opening)]) == (code, opening)


def test_strict_fails_on_what_is_unmodelled(kubefit):
    lenient, strict = (kubefit(f"apps {SHOP} -f - {flag}", CUSTOM) for flag in ("", "--strict"))
    assert (lenient.exit_code, strict.exit_code) == (0, 1)
    assert "Not modelled\n  Fleet/default/f" in strict.stdout
    assert kubefit(f"apps {SHOP} --strict").exit_code == 0


def test_verbose_adds_requirements_and_pods_by_node(kubefit):
    text = kubefit(f"apps {SHOP} --verbose").stdout
    assert "shop/database: cpu 2, memory 8Gi" in text
    assert re.search(r"Pods by node\n +large-a: shop/", text)


def test_a_misspelt_field_is_shown(kubefit):
    text = kubefit(f"apps {CLUSTER} -f -", SHOP_TEXT.replace("resources", "resouces", 1)).stdout
    assert re.search(r'Warnings\n.*shop/web.*resouces.*Did you mean "resources"', text)


def test_a_scheduler_from_a_file(report):
    profile = {"plugins": {"filter": {"disabled": [{"name": "NodeResourcesFit"}]}}}
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [profile],
    }
    Path("careless.json").write_text(json.dumps(config))
    assert report(f"apps {CLUSTER} -f - --scheduler careless.json", HUGE)["fits"]


def test_a_prediction_keeps_its_conditions(report):
    line = "prediction -f examples/shop.yaml --node-group general,cpu=8,memory=64Gi,zone=a"
    totals = [
        report(f"{line} {more}")["prediction"]["total"] for more in ("", "--survive node", "--max-utilization 40%")
    ]
    assert totals == [2, 3, 4]


def test_a_resize_names_the_pods_that_move(kubefit):
    text = kubefit(f"vertical deployment api -n search -c api --requests cpu=4 --limits cpu=4 {CLUSTER}").stdout
    assert re.search(r"Pods that cannot stay\n.*\n +search/api-7xk2p +small-a +large-", text)


def test_a_drain_can_require_eviction(report):
    line = f"drain small-a {CLUSTER} --snapshot examples/drain/budget.yaml --may-lose volumes --require-eviction"
    assert [report(f"{line} --mode {mode}")["fits"] for mode in ("cordon", "outage")] == [False, True]


def test_drain_by_label_and_each_zone(report):
    assert report(f"drain {CLUSTER} -l kubernetes.io/hostname=small-b")["fits"]
    scenarios = report(f"drain {CLUSTER} --each zone")["drain"]["scenarios"]
    assert sorted(scenario["name"] for scenario in scenarios) == ["zone-a", "zone-b", "zone-c"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("apps -f examples/shop.yaml", "Give a cluster"),
        (f"apps {CLUSTER} -f nowhere.yaml", "nowhere.yaml: No such file"),
        (f"apps {CLUSTER} -f -", "standard input: is empty"),
        ("apps --snapshot - -f -", "Only one option can read standard input"),
        ("apps --cluster prod -f examples/shop.yaml", "needs --server"),
        ("apps --kubeconfig nowhere -f examples/shop.yaml", "nowhere: there is no such kubeconfig"),
        (f"apps {SHOP} --scheduler binpak", 'Did you mean "binpack"'),
        (f"apps {CLUSTER}", "apps"),
        (f"horizontal deployment/api {CLUSTER}", "go together"),
        (f"horizontal deployment/apo -n search --replicas 2 {CLUSTER}", "apo"),
        (f"vertical --cpu 1 {CLUSTER}", "go together"),
        (f"capacity --memory 4GB {CLUSTER}", '"4GB" is not a quantity'),
        (f"capacity --cpu 1 {SHOP}", "not both"),
        (f"drain small-z {CLUSTER}", "small-z"),
    ],
)
def test_an_error_exits_with_2_and_prints_no_report(kubefit, line, message):
    result = kubefit(line, "")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(("error", "code"), [(ZeroDivisionError, 2), (KeyboardInterrupt, 130)])
def test_a_fault_or_an_interrupt_is_not_mistaken_for_a_verdict(kubefit, monkeypatch, error, code):
    def fail(request):
        raise error

    monkeypatch.setattr("kubefit.simulator.emulators.prepare", fail)
    assert kubefit(f"apps {SHOP}").exit_code == code


def test_a_real_process_needs_no_django_and_survives_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-X", "importtime", "-m", "kubefit.api.cli", "apps", *SHOP.split()]
    done = subprocess.run(command, cwd=ROOT, stdout=writer, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writer)
    assert done.returncode == 0
    assert [line for line in done.stderr.splitlines() if not line.startswith("import time") or "django" in line] == []


def test_flags_name_workloads_in_the_namespace_of_a_request_file(report):
    answer = report(f"horizontal deploy/api --replicas 4 --explain api {CLUSTER} -f -", stdin="namespace: search")
    assert (answer["workloads"][0]["placed"], len(answer["explanations"])) == (4, 1)


def test_the_documented_versions_and_gates_are_used_and_named(kubefit):
    lines = re.findall(r"^kubefit (apps .*)", (ROOT / "docs/reference/versions.md").read_text(), re.MULTILINE)
    assert [kubefit(line).stdout.splitlines()[-1] for line in lines] == [
        "By the rules of Kubernetes 1.36.",
        "By the rules of Kubernetes 1.33, with PodLevelResources=true.",
    ]


@pytest.mark.parametrize(
    "question",
    [
        "horizontal deployment/api -n search --replicas 20",
        "horizontal -f examples/scaling/autoscaler.yaml --seed 3",
        "horizontal --what-if autoscalers=max --what-if growth=10% --snapshot examples/what-if",
        "horizontal deployment/api -n search --replicas 30 --node-group big,cpu=8,memory=32Gi",
    ],
)
def test_the_command_under_a_scale_out_finds_its_nodes(kubefit, report, question):
    question += " --snapshot examples/cluster.yaml"
    [command] = [line for line in kubefit(question).stdout.splitlines() if line.startswith("  kubefit prediction ")]
    planned = report(command.removeprefix("  kubefit "))
    wanted = {row["name"]: row["desired"] for row in report(question)["workloads"]}
    assert {row["name"]: row["placed"] for row in planned["workloads"]} == wanted
    assert planned["prediction"]["total"] > 0


@pytest.mark.parametrize(
    ("text", "words"),
    [("max", "autoscalers=max"), ("autoscalers", "min"), ("growth=x", "neither a factor"), ("peak=1", "peak")],
)
def test_a_bad_what_if_is_named(kubefit, text, words):
    result = kubefit(f"apps --snapshot examples/cluster.yaml --what-if {text}")
    assert (result.exit_code, words in result.stderr) == (2, True)
