"""Our reading of YAML is kubectl's. Where kubectl is at hand, it is asked too."""

import json
import os
import shutil
import subprocess
import textwrap

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.manifests import read_documents
from tests.support.needs import need

KUBECTL = shutil.which("kubectl", path=os.environ.get("KUBE_BIN"))

MEANINGS = {
    "[yes, No, ON, off, y, N, True, yEs, 'yes']": [True, False, True, False, True, False, True, "yEs", "yes"],
    "[~, null, NULL, nULL, '']": [None, None, None, "nULL", ""],
    "[0644, 0o644, 089, 0x1F, 0b11, -010, +1, 0, 00]": [420, 420, 89, 31, 3, -8, 1, 0, 0],
    "[1e3, 1_000, 129e6, 0.1, .5, 2., 1.0, -1.5e-3]": [1000, 1000, 129_000_000, 0.1, 0.5, 2, 1, -0.0015],
    "[500m, 1Gi, 1.2.3, 12e99999, 0x, +, ., _1]": ["500m", "1Gi", "1.2.3", "12e99999", "0x", "+", ".", "_1"],
    "- 2024-01-02\n- 2024-01-02T03:04:05Z\n- 1:30\n- =": ["2024-01-02", "2024-01-02T03:04:05Z", "1:30", "="],
    "{on: a, n: b, 0x10: c, 1.5: d}": {"true": "a", "false": "b", "16": "c", "1.5": "d"},
    "{a: 1, a: 2}": {"a": 2},
    "a:\t1": {"a": 1},
    "- |\n  1\n- >-\n  a\n  b": ["1\n", "a b"],
    "[!!str 1, !!int '2', !!float 3, !!bool 'yes', !!null '', !!binary aGk=, !own 4]": [
        *("1", 2, 3, True, None, "hi", "4")
    ],
    "[&one {a: 1, b: 1}, {a: 2, <<: *one, b: 2}]": [{"a": 1, "b": 1}, {"a": 1, "b": 2}],
    "{<<: [{a: 1}, {a: 2, b: 2}]}": {"a": 1, "b": 2},
    "{'<<': a, b: <<}": {"<<": "a", "b": "<<"},
    "[&word a, *word, {*word : b}]": ["a", "a", {"a": "b"}],
}
REFUSED = [".inf", ".NaN", "{~: a}", "{[a]: b}", "*nowhere", "&self [*self]", "{<<: a}", "!!int a", "!!binary '?'"]


def as_field(name, text):
    return f"{name}:\n{textwrap.indent(text, '  ')}\n"


def kubectl_reads(fields):
    manifest = "apiVersion: example.com/v1\nkind: Probe\nmetadata: {name: probe}\n" + fields
    command = [KUBECTL, "label", "--local", "--kubeconfig", os.devnull, "-f", "-", "-o", "json", "a=b"]
    return subprocess.run(command, input=manifest, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("text", "meaning"), MEANINGS.items(), ids=list(MEANINGS))
def test_meaning(text, meaning):
    # Compared as JSON, in which true is not 1 and 1.0 is not 1.
    assert json.dumps(read_documents(as_field("value", text), "f")) == json.dumps([{"value": meaning}])


@pytest.mark.parametrize("text", REFUSED)
def test_refused(text):
    with pytest.raises(InputError, match="f: line 2"):
        read_documents(as_field("value", text), "f")


def test_kubectl_agrees():
    need(KUBECTL, "kubectl, on PATH or in KUBE_BIN")
    read = kubectl_reads("".join(as_field(f"case{number}", text) for number, text in enumerate(MEANINGS)))
    document = json.loads(read.stdout)
    assert [document[f"case{number}"] for number in range(len(MEANINGS))] == list(MEANINGS.values())
    assert [text for text in REFUSED if kubectl_reads(as_field("value", text)).returncode == 0] == []
