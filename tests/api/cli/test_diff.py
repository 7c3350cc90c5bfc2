import json
from pathlib import Path

import pytest

PLAN = "prediction -f examples/shop.yaml --node-group a,cpu={},memory=64Gi,zone=a,zone=b,zone=c,price=1 -o {}"


@pytest.fixture
def plans(kubefit):
    Path("small.json").write_text(kubefit(PLAN.format(3, "json")).stdout)
    Path("large.yaml").write_text(kubefit(PLAN.format(16, "yaml")).stdout)


def test_two_files(kubefit, plans):
    same, different = kubefit("diff small.json small.json"), kubefit("diff small.json large.yaml -o json")
    assert (same.exit_code, "Nothing differs" in same.stdout, different.exit_code) == (0, True, 1)
    differences = {(one["about"], one["field"]): one for one in json.loads(different.stdout)["differences"]}
    small = json.loads(Path("small.json").read_text())["prediction"]
    assert differences["prediction", "total"]["before"] == small["total"]
    assert "| prediction | total |" in kubefit("diff small.json large.yaml -o markdown").stdout


def test_a_file_that_is_no_report(kubefit, plans):
    Path("other.json").write_text('{"fits": true}')
    result = kubefit("diff small.json other.json")
    assert (result.exit_code, "other.json: is not a report" in result.stderr) == (2, True)


def test_two_labelled_jobs(kubefit, service):
    stored = f"--server {service.url} --cluster example"
    for replicas in (4, 5):
        kubefit(f"horizontal deploy/api -n search --replicas {replicas} {stored} --label test=diff")
    after, before = (job["id"] for job in service.get("jobs/?label=test=diff").json()["results"])
    result = kubefit(f"diff {before} {after} --server {service.url}")
    assert ["Deployment/search/api", "placed", "4", "5"] in [line.split() for line in result.stdout.splitlines()]
