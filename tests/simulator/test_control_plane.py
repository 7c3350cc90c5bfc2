"""The control plane owns the state of a run."""

import ast
import gc
import weakref
from pathlib import Path

import pytest

from kubefit.simulator import emulators
from kubefit.simulator.emulators import prepare
from tests.builders import deployment, node, running

CHANGES = {"add_pod", "remove_pod", "add_node", "remove_node", "put", "delete", "append", "pop", "clear", "extend"}


@pytest.mark.parametrize(("replicas", "kept", "failed"), [(4, 4, 0), (5, 0, 1)])
def test_a_set_of_pods_is_placed_all_or_none(replicas, kept, failed):
    request = {"kind": "apps", "snapshot": node(cpu=4), "apps": deployment(replicas=replicas, cpu=1)}
    context = prepare(request).question.context
    plane = context.settled(seed=0)
    [controller] = context.apps.controllers(plane.server)
    assert len(plane.place_all_or_none(controller.reconcile())) == failed
    assert len(plane.pods_of(controller.ref)) == len(plane.history.placements) == kept
    assert plane.cluster.requested_of("cpu").tolist() == [kept * 1000]


def changes_to_the_state(source):
    for found in ast.walk(ast.parse(source)):
        if isinstance(found, ast.Call) and isinstance(found.func, ast.Attribute) and found.func.attr in CHANGES:
            changed = found.func.value
        elif isinstance(found, ast.Subscript) and not isinstance(found.ctx, ast.Load):
            changed = found.value
        else:
            continue
        if ast.unparse(changed).endswith(("plane.cluster", "server.cluster", "cluster.objects", "placements")):
            yield ast.unparse(found)


def test_no_question_changes_that_state_itself():
    assert len(list(changes_to_the_state("plane.cluster.put(x); del history.placements[1:]"))) == 2
    sources = Path(emulators.__file__).parent.rglob("*.py")
    assert [change for path in sources for change in changes_to_the_state(path.read_text())] == []


def test_a_run_is_freed_without_the_cycle_collector():
    web = deployment(replicas=2, cpu=1)
    request = {"kind": "apps", "snapshot": [node(), *running(web, "n1", "n1")], "apps": web, "restart": True}
    question = prepare(request).question
    gc.disable()
    try:
        server = weakref.ref(question.run(0, None).plane.server)
        assert server() is None
    finally:
        gc.enable()
