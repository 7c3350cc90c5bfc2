import os
import select
import sys
from contextlib import closing, contextmanager

import pytest
from markdown_it import MarkdownIt

from kubefit.api.cli.files import each_manifest_in
from kubefit.api.cli.output.formats import print_report
from kubefit.api.cli.progress import Progress
from kubefit.scheduling.text import rounded_amount
from kubefit.simulator.schema.questions import QUESTIONS

ADVICE = {"change": "rule", "message": "Less.", "rule": "taints", "detail": ""}
HOSTILE = "[red]<b>a|b</b> *c* `d` [e](f) @g \x1b[2J\n# h"
EMPTY = {"fits": True, "complete": True, "summary": "Nothing.", "utilization": {}, "timings": None} | {
    name: []
    for name in ("workloads", "placements", "preempted", "pending", "nodes", "explanations", "unmodelled", "warnings")
}


def workload(name, placed=1, **fields):
    counts = {"desired": 1, "placed": placed, "replicasOnNodes": {"n1": 1} if placed else {}}
    unused = dict.fromkeys(("message", "cause", "firstUnplaced")) | {"reasons": {}, "requests": {}, "nodeSelector": {}}
    return {"kind": "Deployment", "namespace": "shop", "name": name} | unused | counts | fields


@pytest.fixture
def printed(capsys):
    def run(output="text", verbose=False, **fields):
        kind = next((name for name in fields if name in QUESTIONS), "apps")
        print_report(EMPTY | fields, QUESTIONS[kind].read_report(EMPTY | fields), output, verbose)
        return capsys.readouterr().out

    return run


def test_empty_sections_are_left_out(printed):
    assert printed() == "Fits. Nothing.\n"


def test_a_queues_quota_is_shown_in_its_units(printed):
    use = {"queue": "team", "flavor": "spot", "resource": "cpu", "before": 500, "after": 2000}
    text = printed(queues=[use | {"nominal": 4000, "most": 6000}])
    assert [line.split() for line in text.splitlines() if "spot" in line] == [["team", "spot", "cpu", "500m", *"246"]]


def test_a_gang_of_several_workloads_has_one_row(printed):
    gang = {"name": "shop/train", "system": "Volcano", "minimum": 5, "running": 1, "fitted": 3, "next": "shop/b-2"}
    text = printed(workloads=[workload(name, 0, gang=gang) for name in "ab"])
    assert [line.split() for line in text.splitlines() if "Volcano" in line] == [["shop/train", "Volcano", *"513"]]


def test_a_pod_that_had_nodes_and_got_none_is_explained_by_its_message(printed):
    why = {"pod": "shop/a-0", "node": None, "feasible": ["n1"], "reasons": {}, "scores": {}, "message": "Rejected."}
    assert "Rejected." in printed(explanations=[why])


def test_every_section_of_text(printed):
    text = printed(
        fits=False,
        summary="1 of 2 pods fit.",
        workloads=[workload("api"), workload("web", 0, cause="Too big.", message="0/2", advice=[ADVICE])],
        utilization={
            "cpu": {"allocatable": 4000, "before": 500, "after": 3250},
            "hugepages-2Mi": {"allocatable": 0, "before": 0, "after": 0},
        },
        preempted=[{"pod": "batch/etl", "by": "shop/api-0", "from": "n1", "to": None}],
        pending=[{"pod": "old/stuck", "message": "No node."}],
        explanations=[
            {
                "pod": "shop/api-0",
                "node": "n1",
                "message": None,
                "feasible": ["n0", "n1"],
                "reasons": {"n2": ["Too many pods"]},
                "scores": {"n0": {"A": 1, "B": 0}, "n1": {"A": 5, "B": 2}},
            }
        ],
        unmodelled=[{"object": "Fleet/shop/f", "message": "Unknown kind."}],
        warnings=[{"object": "Pod/shop/p", "message": "Odd."}],
        trials={"run": 20, "fit": 19},
    )
    assert text.splitlines() == [
        "Does not fit. 1 of 2 pods fit.",
        "",
        "Trials",
        "  Runs that fit: 19 of 20. The worst is shown.",
        "",
        "Workloads",
        "  Workload  Kind        Placed  Wanted  Nodes",
        "  shop/web  Deployment       0       1      0",
        "  shop/api  Deployment       1       1      1",
        "",
        "Why not",
        "  shop/web",
        "    Too big.",
        "    0/2",
        "    Less.",
        "",
        "Requested",
        "  Resource       Before        After  Allocatable",
        "  cpu       500m  (12%)  3.25  (81%)            4",
        "",
        "Preempted",
        "  Pod        By          From  To",
        "  batch/etl  shop/api-0  n1    no node",
        "",
        "Already pending",
        "  old/stuck: No node.",
        "",
        "Why shop/api-0 went to n1",
        "  Node  Score  Because",
        "  n1        7  A 5, B 2",
        "  n0        1  A 1",
        "  n2           Too many pods",
        "",
        "Not modelled",
        "  Fleet/shop/f: Unknown kind.",
        "",
        "Warnings",
        "  Pod/shop/p: Odd.",
    ]


def test_a_drain_names_what_is_in_its_way(printed):
    scenario = {"name": "n1", "fits": False, "moved": 1, "unplaced": 4, "blockedBy": ["Budget/a/b"]}
    scenario |= {"unplacedPods": ["a/1", "a/2", "a/3", "a/4"], "noController": ["a/bare"]}
    scenario |= {"localVolumes": [{"pod": "a/db", "volumes": ["data"]}]}
    scenario["budgets"] = [{"budget": "Budget/a/b", "message": "Allows none.", "lasting": True}]
    assert printed(drain={"scenarios": [scenario]}).splitlines()[4:] == [
        "  n1       no        1         4  Budget/a/b",
        "",
        "In the way",
        "  n1",
        "    No other node takes a/1, a/2, a/3 and 1 more.",
        "    No controller would re-create a/bare.",
        "    Local volumes stay behind for a/db.",
        "    Budget/a/b: Allows none.",
    ]


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_what_the_api_server_refuses_is_shown(printed, output):
    text = printed(output, fits=False, refused=[{"object": "Pod/shop/a", "message": "is invalid"}])
    assert text.index("Does not fit") < text.index("Refused by the API server") < text.index("is invalid")


def test_a_comparison_on_gpus_shows_what_is_stranded(printed):
    gpu = {"total": 8, "idle": 2.5, "stranded": 1.256}
    entry = {"name": "FGD", "fits": True, "placed": 5, "desired": 5, "preempted": 0, "nodesUsed": 2, "gpu": gpu}
    entry |= {"complete": True, "summary": ""}
    entry["utilization"] = {"cpu": {"allocatable": 4000, "before": 0, "after": 1000}}
    rows = [line.split() for line in printed(compare={"best": "FGD", "schedulers": [entry]}, gpu=gpu).splitlines()]
    assert ["FGD", "yes", "5", "5", "0", "2", "25%", "1.26"] in rows
    assert ["8", "2.5", "1.26"] in rows


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_long_lists_are_shortened_but_never_of_their_failures(printed, output):
    workloads = [*(workload(f"app-{number}") for number in range(100)), workload("stuck", 0)]
    short, whole = printed(output, workloads=workloads), printed(output, verbose=True, workloads=workloads)
    assert ("shop/stuck" in short, "app-99" in short, "and 81 more" in short) == (True, False, True)
    assert ("app-99" in whole, " more" in whole) == (True, False)


def test_users_text_stays_text_on_a_terminal(printed):
    text = printed(summary=HOSTILE, workloads=[workload(HOSTILE, 0, cause=HOSTILE)])
    assert text.count(HOSTILE.replace("\x1b", "\\x1b").replace("\n", "\\n")) == 4


def test_users_text_stays_text_in_markdown(printed):
    def elements(text):
        page = printed("markdown", summary=text, workloads=[workload(text, 0, cause=text, message="m")])
        assert "@g" not in page
        tokens = MarkdownIt("commonmark").enable("table").parse(page)
        return [inner.type for token in tokens for inner in (token, *(token.children or ())) if inner.type != "text"]

    assert "table_open" in elements("plain")
    assert elements(HOSTILE) == elements("plain")


@pytest.mark.parametrize(
    ("resource", "value", "text"),
    [
        ("cpu", 0, "0"),
        ("cpu", 250, "250m"),
        ("cpu", 1_200_000, "1,200"),
        ("memory", 1023, "1,023"),
        ("memory", 3 * 2**29, "1.5Gi"),
        ("ephemeral-storage", 2**40, "1Ti"),
        ("nvidia.com/gpu", 2048, "2,048"),
        ("alibabacloud.com/gpu-mem", 2**34, "16Gi"),
        ("aliyun.com/gpu-mem", 16384, "16,384"),
    ],
)
def test_amounts(resource, value, text):
    assert rounded_amount(resource, value) == text


@contextmanager
def terminal(monkeypatch):
    """Make standard error a terminal, and yield a function that says whether a text comes to be shown on it."""

    def shows(text):
        seen = b""
        while text not in seen and select.select([shown], [], [], 30)[0]:
            seen += shown.read(4096)
        return text in seen

    screen, device = os.openpty()
    with open(device, "w") as stderr, open(screen, "rb", buffering=0) as shown, monkeypatch.context() as patch:
        patch.setenv("TERM", "xterm")
        patch.setattr(sys, "stderr", stderr)
        yield shows


def test_a_long_run_shows_a_bar_on_a_terminal(monkeypatch):
    with terminal(monkeypatch) as shows, Progress("Scheduling") as progress:
        progress.update(1200, 5000)
        assert shows(b"1,200 of 5,000")


def test_the_bar_shows_how_much_of_a_file_has_been_read(monkeypatch, tmp_path):
    dump = tmp_path / "dump.yaml"
    dump.write_text(f"---\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: {'x' * 2**16}\n" * 160)
    with terminal(monkeypatch) as shows, Progress("Scheduling"), closing(each_manifest_in([str(dump)])) as manifests:
        next(manifests)
        assert shows(b"Reading dump.yaml")
        assert shows(b" of 10 MiB")


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_added_nodes_do_not_change_the_share_before(kubefit, output):
    line = f"apps --snapshot examples/cluster.yaml -f examples/shop.yaml -o {output} --node-group big,cpu=64,memory=1Ti"
    [row] = [row for row in kubefit(line).stdout.splitlines() if "37.42 to 101.42" in row]
    assert "36%" in row


def test_it_is_printed_that_no_advice_was_found(kubefit):
    assert "No advice was found" in kubefit("apps -f examples/shop.yaml --node-group g,cpu=64,memory=1Ti,pods=1").stdout
