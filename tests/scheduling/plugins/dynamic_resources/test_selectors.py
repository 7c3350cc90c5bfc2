"""CEL selectors, and the checks on claims. The case dra-selector-table has a real scheduler's answers."""

import subprocess
import sys

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.plugins.dynamic_resources.cel import Selector
from tests.builders import ask, deploy, deployment, pod
from tests.dra_builders import device_class, from_template, gpu_node, template

MEMORY = "device.capacity['gpu.example.com'].memory"
MODEL = "device.attributes['gpu.example.com'].model"


def answer(**fields):
    return deploy([device_class(), *gpu_node()], [template(**fields), pod(**from_template())])


@pytest.mark.parametrize(
    ("expression", "verdict"),
    [
        (f"{MEMORY}.compareTo(quantity('80Gi')) >= 0", "yes"),
        (f"{MEMORY}.isGreaterThan(quantity('80Gi'))", "no"),
        (f"{MEMORY} == quantity('81920Mi')", "yes"),
        (f"{MODEL}.matches('^a[0-9]+$') // a comment", "yes"),
        (f"{MODEL}.matches('^GPU-[0-9a-f]{{8}}(-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}$')", "no"),
        (f"{MODEL}.find('[0-9]+') == '100' && {{'a100': true}}[{MODEL}]", "yes"),
        (f"{MODEL} in ['h100', 'h200']", "no"),
        ("'model' in device.attributes['other.io']", "no"),
        ("device.attributes['gpu.example.com'].exists(name, name == 'numa')", "yes"),
        ("cel.bind(gpu, device.attributes['gpu.example.com'], gpu.?size.orValue('') == '')", "yes"),
        ("cel.bind(all, device.attributes, !has(all['other.io'].model))", "yes"),
        ("cel.bind(all, device.attributes, 'other.io' in all)", "no"),
    ],
)
def test_selector(expression, verdict):
    assert answer(where=expression)["verdict"] == verdict


def _grown(times, step="V + V + V + V", name="V", end="size(V) > 0"):
    """Each step makes the next variable from V, the one before it."""
    body = end.replace("V", f"v{times}")
    for number in range(times, 0, -1):
        body = f"cel.bind({name.replace('V', f'v{number}')}, {step.replace('V', f'v{number - 1}')}, {body})"
    return f"cel.bind(v0, device.driver, {body})"


@pytest.mark.parametrize(
    "expression",
    [
        pytest.param(_grown(14), id="a string that keeps growing"),
        pytest.param(_grown(10, name="((V))"), id="variables in parentheses"),
        pytest.param(_grown(20, "strings.quote(V)"), id="quoting"),
        pytest.param(_grown(5, end="(V + V).indexOf(V + 'x') > 0"), id="a search in a long string"),
        pytest.param("".join(f"[0,1,2,3,4,5,6,7,8,9].all(v{n}, " for n in range(9)) + "true" + ")" * 9, id="loops"),
        pytest.param("device.driver" + ".replace('', device.driver)" * 9 + " != ''", id="replacements"),
        pytest.param("[1]" + ".map(x, {x: x})" * 24 + ".size() > 0", id="a type that keeps growing"),
        pytest.param(r"device.driver.matches(r'\pL{400}')", id="a pattern that is slow to compile"),
        pytest.param("device.driver.matches(device.driver + '{900}')", id="a computed pattern"),
        pytest.param("[1]" + ".map(x, [x, x])" * 28 + ".size() > 0", id="a list that keeps growing"),
        pytest.param("lists.range(2000000000).size() > 0", id="a long list"),
        pytest.param("url('https://example.com').getHost() != ''", id="a function that the library lacks"),
    ],
)
def test_a_selector_that_is_not_run_is_unmodelled(expression):
    report = answer(where=expression)
    assert report["verdict"] == "unknown"
    assert "taken to match every device" in report["unmodelled"][0]["message"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"where": "device.driver =="}, "selectors[0].cel.expression: compilation failed"),
        ({"where": "device.driver"}, "must evaluate to bool"),
        ({"where": f"{MEMORY} > quantity('1Gi')"}, "compilation failed"),
        ({"where": "true || " * 2000 + "true"}, "may not be more than 10240 bytes"),
        ({"deviceClassName": ""}, "requests[0].exactly.deviceClassName: is missing"),
        ({"count": -1}, "requests[0].exactly.count"),
        ({"constraints": [{"matchAttribute": "numa"}]}, "needs its domain"),
    ],
)
def test_a_bad_claim_is_an_error_that_names_the_field(fields, words):
    with pytest.raises(InputError) as raised:
        answer(**fields)
    assert "ResourceClaimTemplate default/gpu" in str(raised.value)
    assert words in str(raised.value)


def test_the_library_is_imported_only_for_a_selector():
    code = (
        "import sys; from tests.builders import *; assert deploy([node()], [pod()])['fits'];"
        "assert 'cel_expr_python.cel' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_prediction_runs_a_selector_once_for_all_its_plans(monkeypatch):
    runs, matches = [], Selector.matches
    monkeypatch.setattr(Selector, "matches", lambda self, device: runs.append((self, device)) or matches(self, device))
    apps = [template(where=f"{MODEL} != 'asked only here'"), deployment("web", 9, **from_template())]
    assert ask("prediction", [device_class(), *gpu_node()], apps, nodeGroups=[{"name": "gpu", "like": "n1"}])["fits"]
    assert 0 < len(runs) == len(set(runs))
