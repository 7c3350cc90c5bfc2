import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

TRACE = "trace --nodes examples/trace/nodes.csv --pods examples/trace/pods.csv"


def test_json_has_each_policy_and_is_the_same_every_time(kubefit):
    line = f"{TRACE} --policy FGD --policy random --seeds 3 -o json"
    printed = kubefit(line).stdout
    report = json.loads(printed)
    best, worst = report["policies"]["FGD"], report["policies"]["Random"]
    assert (report["gpus"], report["seeds"], list(report["policies"])) == (140, [42, 43, 44], ["FGD", "Random"])
    assert best["allocation"] == pytest.approx(sum(best["runs"]) / 3, abs=0.001)
    assert worst["allocation"] < best["allocation"] < 100
    assert kubefit(line).stdout == printed


def test_the_table_and_the_plot_have_all_six_policies(kubefit):
    result = kubefit(f"{TRACE} --load 1 --plot load.svg")
    title, _, *rows = result.stdout.splitlines()
    allocations = [float(row.split()[1].rstrip("%")) for row in rows]
    assert (result.exit_code, title) == (0, "140 GPUs on 30 nodes at 100% load, 1 seed")
    assert allocations == sorted(allocations, reverse=True)
    lines = ElementTree.parse("load.svg").findall("{http://www.w3.org/2000/svg}polyline")
    assert (len(rows), len(lines), len(lines[0].get("points").split())) == (6, 12, 101)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--load 130", "For 130%, write 1.3"),
        ("--load nan", "must be from"),
        ("--policy Worst", "Worst"),
        ("--plot load.png", "must end in .svg"),
        ("--plot absent/load.svg", "no folder absent"),
        ("--pods examples/trace/nodes.csv", 'nodes.csv: has no column "num_gpu"'),
    ],
)
def test_a_mistake_exits_with_2_and_says_why(kubefit, options, words):
    result = kubefit(f"{TRACE} {options}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
    assert not list(Path().glob("load.*"))
