import io

import pytest
from django.core.management import CommandError, call_command

from kubefit.simulator.store.models import Cluster, Job, Token
from tests.builders import node
from tests.support.in_process import Api, problem
from tests.support.load import group, small

ROUTES = ["jobs/", "clusters/", "schema/", "docs/", "/metrics", "/version", "/v1/scheduler/simulator/node"]


def manage(*args):
    return call_command(*args, stdout=(out := io.StringIO())) or out.getvalue().strip()


def user(name, *permissions):
    token = manage("token", "create", name, *(f"--grant={permission}" for permission in permissions))
    return Api(HTTP_AUTHORIZATION=f"Bearer {token}")


@pytest.fixture
def public(api, settings):
    """The settings of `serve --host 0.0.0.0`."""
    settings.LOCAL_ONLY, settings.ANONYMOUS_ACCESS, settings.HOST_NAMES = False, "none", []


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        pytest.param({"Host": "rebound.example"}, 400, id="another Host"),
        pytest.param({"Origin": "https://other.example"}, 403, id="another site"),
        pytest.param({"Origin": "http://localhost:3000"}, 403, id="another port"),
        pytest.param({"Origin": "null"}, 403, id="a sandboxed page"),
        pytest.param({"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "script"}, 403, id="a script tag"),
    ],
)
def test_other_sites_cannot_use_it(route, headers, status):
    problem(Api().get(route, **headers), status)
    problem(Api().post(route, small(), **headers), status)


def test_our_own_pages_and_links_from_elsewhere_can(api):
    api.submit("apps/", small(), Origin="http://localhost")
    assert api.get("jobs/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status_code == 200


def test_only_this_machine_goes_without_a_login(api):
    problem(Api(REMOTE_ADDR="192.0.2.1").get("jobs/"), 401)
    problem(api.get("jobs/", X_Forwarded_For="192.0.2.1"), 401)


@pytest.mark.parametrize("route", ROUTES)
def test_a_public_service_wants_a_login(api, public, route):
    refused = api.get(route)
    problem(refused, 401)
    assert refused["WWW-Authenticate"].startswith("Bearer")


def test_probes_need_no_login(api, public):
    assert api.get("/healthz", Host="pod.example").status_code == api.get("/readyz").status_code == 200


@pytest.mark.parametrize(("mode", "ours"), [("kubesim", False), ("all", True)])
def test_a_setting_lifts_the_login(api, public, settings, mode, ours):
    settings.ANONYMOUS_ACCESS = mode
    assert (api.get("jobs/", Host="192.0.2.1:8000").status_code == 200) is ours
    assert api.get("/version", Host="kubefit:8000").status_code != 401
    problem(api.get("/version", Host="rebound.example"), 400)


def test_a_token_is_stored_hashed_and_works_until_revoked(api, public):
    token = manage("token", "create", "ada", "--note", "laptop")
    header = {"Authorization": f"Bearer {token}"}
    assert token.split("_")[-1] not in str(list(Token.objects.values()))
    assert api.submit("apps/", small(), **header)["owner"] == "ada"
    problem(api.get("jobs/", Authorization=f"Bearer {token[:-1]}"), 401)

    token_id, name, _, note = manage("token", "list").split("\t")
    assert (name, note) == ("ada", "laptop")
    manage("token", "revoke", token_id)
    problem(api.get("jobs/", **header), 401)
    with pytest.raises(CommandError, match="no such token"):
        manage("token", "revoke", token_id)


def test_a_disabled_user_is_shut_out(public):
    ada = user("ada")
    assert manage("user", "set", "ada", "--disable") == "ada\tdisabled"
    problem(ada.get("jobs/"), 401)


def test_changing_clusters_takes_a_permission(public):
    operator, reader = user("operator", "change-clusters"), user("reader")
    assert operator.put("clusters/prod/", node("n1")).status_code == 201
    before = reader.get("clusters/prod/").json()
    problem(reader.put("clusters/prod/", node("n2")), 403)
    problem(reader.post("clusters/prod/nodes/", group()), 403)
    problem(reader.delete("clusters/prod/nodes/"), 403)
    problem(reader.delete("clusters/prod/"), 403)
    assert manage("user", "set", "operator", "--revoke=change-clusters") == "operator\tread, submit"
    problem(operator.delete("clusters/prod/"), 403)
    assert reader.get("clusters/prod/").json() == before


def test_ending_anothers_job_takes_a_permission(public):
    ada, bob, operator = user("ada"), user("bob"), user("operator", "manage-jobs")
    first, second = (ada.submit("apps/", small())["url"] for _ in range(2))
    problem(bob.post(first + "stop/"), 403)
    problem(bob.delete(first), 403)
    assert bob.get(first).json()["status"] == "queuing"
    assert ada.post(first + "stop/").json()["error"] == "Stopped by ada."
    assert ada.delete(first).status_code == operator.delete(second).status_code == 204
    assert not Job.objects.exists()


def test_keys_and_queue_limits_are_each_users_own(public, settings):
    settings.MAX_QUEUED_JOBS = 1
    assert len({user(name).submit("apps/", small(), Idempotency_Key="a")["id"] for name in ("ada", "bob")}) == 2


def test_a_browser_logs_in_and_is_held_to_its_csrf_token(api, public, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("plum tree in the rain\n"))
    manage("user", "set", "ada", "--password", "--grant=change-clusters")
    login = api.get("jobs/", Accept="text/html")["Location"]
    assert login == "/auth/login/?next=/api/v1/jobs/"
    api.get(login)

    def csrf():
        return api.client.cookies["csrftoken"].value

    entered = api.post(login, f"username=ada&password=plum+tree+in+the+rain&csrfmiddlewaretoken={csrf()}")
    assert entered["Location"] == "/api/v1/jobs/"
    assert api.get("jobs/").status_code == 200
    problem(api.put("clusters/prod/", node("n1")), 403)
    assert not Cluster.objects.exists()
    assert api.submit("apps/", small(), X_CSRFToken=csrf())["owner"] == "ada"


def test_a_weak_password_is_refused(api, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("secret\n"))
    with pytest.raises(CommandError, match="too short"):
        manage("user", "set", "ada", "--password")


def test_a_stranger_cannot_send_the_login_form_a_large_body(api, public):
    problem(api.post("/auth/login/", b"a" * 100_000), 413)
