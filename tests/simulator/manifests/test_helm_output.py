import json

import pytest
import yaml

from kubefit.scheduling.errors import InputError
from kubefit.simulator.manifests import describe, read_manifests
from tests.builders import deployment, pod

WEB = f"---\n# Source: web/templates/web.yaml\n{yaml.dump(deployment())}"
TEST = f"---\n# Source: web/templates/test.yaml\n{yaml.dump(pod('test'))}"
PULLED = f"Pulled: registry.example/web:1.0.0\nDigest: sha256:{'ab' * 32}\n"
HEADER = (
    "NAME: web\nLAST DEPLOYED: Fri Jan  2 10:43:40 2026\nNAMESPACE: default\nSTATUS: pending-install\nREVISION: 1\n"
)
VALUES = "USER-SUPPLIED VALUES:\nnull\n\nCOMPUTED VALUES:\nkind: Pod\nreplicas: 2\n\n"
NOTES = f"NOTES:\n1. Run: this {{\n\tor apply\n---\n{yaml.dump(pod('example'))}"
RELEASE = f"{HEADER}HOOKS:\n{TEST}MANIFEST:\n{WEB}\n{NOTES}"
ONE, BOTH = ["Deployment web"], ["Pod test", "Deployment web"]
CASES = {
    "a chart from a registry": (PULLED + WEB, ONE),
    "two of them": (PULLED + TEST + PULLED + WEB, BOTH),
    "standard error too": ("WARNING: This chart is deprecated\ninstall.go:9: [debug] CHART PATH: /web\n" + WEB, ONE),
    "install --dry-run": (PULLED + RELEASE, BOTH),
    "upgrade --dry-run": ('Release "web" has been upgraded. Happy Helming!\n' + RELEASE, BOTH),
    "get all": (f"{HEADER}{VALUES}HOOKS:\n{TEST}MANIFEST:\n{WEB}", BOTH),
    "no hooks": (f"{HEADER}TEST SUITE: None\nHOOKS:\nMANIFEST:\n{WEB}", ONE),
    "Windows line ends": ((PULLED + RELEASE).replace("\n", "\r\n"), BOTH),
    "two releases": (RELEASE.replace("default", "shop") + RELEASE, ["Pod shop/test", "Deployment shop/web", *BOTH]),
    "a template after the notes": (RELEASE + WEB, BOTH + ONE),
    "-o json": (json.dumps({"name": "web", "info": {}, "manifest": WEB, "hooks": [{"manifest": TEST}]}), BOTH),
}


@pytest.mark.parametrize(("text", "names"), CASES.values(), ids=CASES)
def test_what_helm_prints_around_manifests_is_passed_over(text, names):
    assert [*map(describe, read_manifests(text, "f"))] == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(HEADER + NOTES, "has no MANIFEST section", id="a real install"),
        pytest.param(f"{HEADER}HOOKS:\n{TEST}", "has no MANIFEST section", id="cut after the hooks"),
        pytest.param(f"{PULLED}{HEADER}MANIFEST:\n---\na: b: c\n", "line 10,", id="lines keep their numbers"),
        pytest.param("Error: chart not found\n", 'has no "kind"', id="an error"),
    ],
)
def test_output_without_whole_manifests_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_manifests(text, "f")
