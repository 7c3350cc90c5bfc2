"""A page's words and buttons say no more and no less than its report."""

import re

import pytest

from kubefit.api.pages.templatetags.pages import shortened
from kubefit.simulator.schema.diff import Difference
from tests import dra_builders as dra
from tests import kueue_builders as kueue
from tests.builders import deployment, node, workload

EITHER = {
    "name": "gpu",
    "firstAvailable": [dra.exactly(name="big", where="true"), dra.exactly(2, name="small")],
}


def page(api, url):
    return api.get(url, Accept="text/html").content.decode()


@pytest.mark.parametrize(
    ("objects", "claims", "words"),
    [
        ([dra.template(count=2)], dra.from_template(), "2 gpu devices"),
        ([dra.template(count="All")], dra.from_template(), "all gpu devices"),
        ([dra.template("gpu", EITHER)], dra.from_template(), "1 matching gpu device or 2 gpu devices"),
        ([dra.claim()], dra.sharing(), "the shared claim shared (1 gpu device)"),
        ([], dra.from_template(), "the claim gpu"),
    ],
)
def test_a_pod_asks_for_its_claims_too(api, objects, claims, words):
    snapshot = [dra.device_class(), *dra.gpu_node(), *objects]
    job = api.ask("apps/", {"snapshot": snapshot, "apps": [deployment(cpu=1, **claims)]})
    assert job["report"]["workloads"][0]["claims"] == [words]
    assert f"cpu, {words}</td>" in page(api, job["url"])


@pytest.mark.parametrize(
    ("apps", "is_offered"),
    [
        pytest.param(deployment(replicas=3, cpu=3), True, id="too few nodes"),
        pytest.param(deployment(cpu=64), True, id="a larger type would do"),
        pytest.param(deployment(nodeSelector={"pool": "new"}), True, id="a new pool would do"),
        pytest.param(kueue.job("train", 3), False, id="short of quota"),
        pytest.param(deployment(**dra.sharing()), False, id="a claim is missing"),
        pytest.param(deployment(volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "v"}}]), False, id="PVC"),
        pytest.param(workload("DaemonSet", "agent", None, 64), False, id="tied to its node"),
    ],
)
def test_nodes_are_offered_only_where_they_could_help(api, apps, is_offered):
    job = api.ask("apps/", {"snapshot": [node(), kueue.flavor(), *kueue.queue(2)], "apps": [apps]})
    assert job["verdict"] == "no"
    assert ("How many nodes would it take?" in page(api, job["url"])) is is_offered


def test_nodes_are_offered_to_a_cluster_that_has_none(api):
    job = api.ask("apps/", {"snapshot": [kueue.flavor()], "apps": [deployment()]})
    assert "How many nodes would it take?" in page(api, job["url"])


@pytest.mark.parametrize(
    ("kind", "words"), [("apps", "Fits"), ("prediction", "There is a plan"), ("consolidate", "Answered")]
)
def test_the_list_of_jobs_words_a_verdict_for_its_question(api, kind, words):
    groups = {"nodeGroups": [{"name": "more", "like": "n1"}]} if kind == "prediction" else {}
    api.ask(f"{kind}/", {"snapshot": [node("n1"), node("n2")], "apps": [deployment(cpu=1)], **groups})
    assert f'<span class="status good">{words}</span>' in page(api, "jobs/")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("3 pods fit", "3 pods fit"),
        ("Fits. No plan costs less.", "Fits. …"),
        ("3 pods cannot", "3 pods …"),
        ("3 pods fit now", "3 pods fit …"),
        ("a " + "b" * 20, "a bbbbbbbb…"),
    ],
)
def test_a_long_text_is_cut_between_sentences_or_words(text, shown):
    assert shortened(text, 10) == shown


@pytest.mark.parametrize(
    ("about", "field", "values", "words"),
    [
        ("utilization", "cpu.after", (37420, 37421), ("37.42", "37.421")),
        ("Deployment/shop/web", "requests.cpu", (500, 1500), ("500m", "1.5")),
        ("compare", "schedulers.binpack.utilization.cpu.after", (2000, None), ("2", "none")),
        ("consolidate", "removed.n1.utilization.memory.before", (2**30, 2**29), ("1Gi", "512Mi")),
        ("Deployment/shop/web", "placed", (1000, 1500), ("1,000", "1,500")),
    ],
)
def test_a_diff_gives_amounts_in_the_units_of_the_other_pages(about, field, values, words):
    assert Difference(about, field, *values).in_words == words


@pytest.mark.parametrize(
    ("query", "labels"),
    [("", ["Yes / fits", "No / does not fit"]), ("?kind=upgrade", ["Would finish", "Would not finish"])],
)
def test_the_filter_words_a_verdict_for_the_chosen_question(api, query, labels):
    api.ask("upgrade/", {"snapshot": [node()]})
    assert re.findall(r'name="verdict"[^>]*>([^<]*)', page(api, f"jobs/{query}")) == [*labels, "Unknown"]


def test_the_sync_command_on_the_list_of_clusters_reaches_this_service(api):
    [server] = re.findall(r"kubefit sync NAME --watch --server ([^<]*)", page(api, "clusters/"))
    assert server == api.get("clusters/").wsgi_request.build_absolute_uri("/api/v1/")
