"""Whatever the bytes, the reader gives plain JSON data or an InputError."""

import json
import random

import msgspec
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from kubefit.scheduling.errors import InputError
from kubefit.simulator.manifests import describe, misspellings, read_documents, read_manifests
from kubefit.simulator.scrubbing import scrub

YAML = b"""\
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata: &metadata {name: web, namespace: shop, annotations: {a: "b"}}
  spec:
    replicas: 3
    template:
      metadata: {<<: *metadata}
      spec:
        containers:
        - name: web
          env: [{name: A, value: 'b'}]
          resources: {requests: {cpu: 0.5}}
- metadata: {name: n1, selfLink: /api/v1/nodes/n1}
---
kind: Secret
data:
  a: |
    b
"""
JSON = json.dumps(read_documents(YAML, "seed"), indent=1).encode()
SPLICES = [
    *(bytes([byte]) for byte in b"{}[]:,-?&*!|>'\"%@#\\\t\n\r\x00\xff "),
    *b"<<: *metadata &metadata !!binary !!int !%ff .inf 1e999 ~ null yes 0x_ \\ud800 \\0 \\U7fffffff".split(),
    *(b"\n---\n", b"\n%YAML 9.9\n", b"\xef\xbb\xbf", b"\xed\xa0\x80", b"9" * 5000, b"kind", b"items", b"List"),
]
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(st.characters(codec="utf-8"), max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('ab "\\[{', max_size=3), inner, max_size=3),
)


def mutated(text, dice):
    for _ in range(dice.randint(1, 3)):
        at = dice.randrange(len(text))
        text = text[:at] + dice.choice(SPLICES) + text[at + dice.choice([0, 0, 1, 5, 20]) :]
    return text


def with_wrong_type(value, dice):
    if not value or not isinstance(value, dict | list) or dice.random() < 0.15:
        return dice.choice([None, True, 0, 1.5, "", "List", [], [[]], ["a"], {}, {"kind": {}}, {"items": [None]}])
    changed = value.copy()
    key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed[key] = with_wrong_type(value[key], dice)
    return changed


def is_read(data):
    try:
        manifests = read_manifests(data, "fuzz")
    except InputError as error:
        str(error).encode()
        return False
    assert msgspec.json.decode(json.dumps(manifests, allow_nan=False, ensure_ascii=False).encode()) == manifests
    assert read_manifests(manifests, "fuzz") == manifests
    for manifest in manifests:
        assert scrub(scrub(manifest)) == scrub(manifest)
        assert all(text.isprintable() for text in [describe(manifest), *misspellings(manifest)])
    return True


@pytest.mark.parametrize("text", [YAML, JSON, YAML.decode().encode("utf-16")], ids=["yaml", "json", "utf-16"])
def test_damaged_text(text):
    dice = random.Random(1)
    assert {is_read(mutated(text, dice)) for _ in range(1500)} == {True, False}


def test_values_of_the_wrong_type():
    dice, documents = random.Random(1), json.loads(JSON)
    assert {is_read(with_wrong_type(documents, dice)) for _ in range(3000)} == {True, False}


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(JSON_VALUES)
def test_data_comes_back_as_it_was_written(value):
    assert read_documents(json.dumps([value]), "fuzz") == [[value]]
    assert read_documents(yaml.safe_dump([value], default_style='"'), "fuzz") == [[value]]
