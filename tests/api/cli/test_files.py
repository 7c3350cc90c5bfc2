import gzip
import json

import pytest

from kubefit.api.cli import files
from kubefit.scheduling.errors import InputError


def manifest(name, kind="Pod"):
    return json.dumps({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}})


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return str(folder)


def test_a_folder_is_read_in_order_to_any_depth(tmp_path):
    texts = {"c.json.gz": manifest("c"), "b/b.YML": manifest("b"), "a.yaml": manifest("a"), "off.yaml": "# disabled"}
    folder = write(tmp_path, texts | {"README.md": "Not: [YAML", ".github/ci.yaml": "on: push"})
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert [found["metadata"]["name"] for found in files.manifests_in([folder])] == ["a", "b", "c"]


def test_a_node_gets_the_storage_file_named_after_it(tmp_path):
    storage = {"vgs": [{"name": "pool", "capacity": "100"}]}
    folder = write(
        tmp_path, {"n1.json": json.dumps(storage), "nodes.yaml": manifest("n1", "Node") + manifest("n2", "Node")}
    )
    first, second = files.manifests_in([folder])
    assert json.loads(first["metadata"]["annotations"]["simon/node-local-storage"]) == storage
    assert "annotations" not in second["metadata"]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"notes.txt": "a"}, "holds no manifests"),
        ({"values.yaml": "replicas: 1"}, r'values\.yaml: has no "kind"'),
        ({"a.yaml": manifest("Web")}, r"a\.yaml: Pod Web: metadata\.name"),
    ],
)
def test_an_error_names_the_file(tmp_path, texts, message):
    with pytest.raises(InputError, match=message):
        files.manifests_in([write(tmp_path, texts)])


def test_a_request_and_manifests_are_joined(tmp_path):
    write(tmp_path, {"request.yaml": json.dumps({"seed": 3, "apps": manifest("a")}), "b.yaml": manifest("b")})
    request = files.request_in([str(tmp_path / "request.yaml"), str(tmp_path / "b.yaml")])
    assert request == {"seed": 3, "apps": [json.loads(manifest("a")), json.loads(manifest("b"))]}
