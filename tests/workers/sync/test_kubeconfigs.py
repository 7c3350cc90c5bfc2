"""A sync connects wherever kubectl does, as the same user. Both run here, against a real API server."""

import base64
import json
import os
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import trustme

from kubefit.scheduling.errors import InputError
from kubefit.simulator.emulators import simulate
from kubefit.simulator.kinds import all_kinds
from kubefit.simulator.manifests import read_documents
from kubefit.workers.sync import KubernetesClient, Mirror, SyncError, take_snapshot, transport
from tests.builders import pod
from tests.conformance.control_plane import find_binary, wait_until
from tests.support import disks
from tests.support.backends import free_port, until
from tests.support.needs import need
from tests.support.service import KUBEFIT
from tests.workers.sync import fronts
from tests.workers.sync.fronts import serving

# It is in the API server's certificate. Only a proxy of ours is ever asked for it.
NAME = "kubernetes.default.svc"
PLUGIN = """
import json, os, sys
with open(os.environ["RUNS"], "a") as runs:
    print(os.environ["KUBERNETES_EXEC_INFO"].strip(), file=runs)
kind = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
print(json.dumps(kind | {"status": json.loads(sys.argv[1])}))
sys.exit(int(os.environ["EXIT"]))
"""


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def write(live, tmp_path):
    """Writes a kubeconfig for the live cluster, with another user or more settings of the cluster."""

    def write(user=None, **cluster):
        config = json.loads(live.plane.kubeconfig.read_text())
        config["clusters"][0]["cluster"] |= {key.replace("_", "-"): value for key, value in cluster.items()}
        config["users"][0]["user"] = config["users"][0]["user"] if user is None else user
        (tmp_path / "config").write_text(json.dumps(config))
        return str(tmp_path / "config")

    return write


@pytest.fixture
def plugin(tmp_path):
    """A user whose exec plugin prints this status. Its runs are the lines of the file `runs`."""
    (tmp_path / "plugin").write_text(f"#!{sys.executable}{PLUGIN}")
    (tmp_path / "plugin").chmod(0o700)

    def plugin(exit_code=0, lifetime=None, **status):
        if lifetime is not None:
            status["expirationTimestamp"] = f"{datetime.now(UTC) + timedelta(seconds=lifetime):%Y-%m-%dT%H:%M:%SZ}"
        env = [{"name": "RUNS", "value": str(tmp_path / "runs")}, {"name": "EXIT", "value": str(exit_code)}]
        settings = {
            "apiVersion": "client.authentication.k8s.io/v1",
            "interactiveMode": "Never",
            "provideClusterInfo": True,
        }
        return {"exec": settings | {"command": "./plugin", "args": [json.dumps(status)], "env": env}}

    return plugin


def kubectl(kubeconfig):
    """How many nodes kubectl lists, or None if it fails."""
    command = [
        find_binary("kubectl"),
        "get",
        "--raw",
        "/api/v1/nodes",
        *(["--kubeconfig", kubeconfig] if kubeconfig else []),
    ]
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=60)
    return None if done.returncode else len(json.loads(done.stdout)["items"])


def nodes(api):
    return len(api.list(all_kinds()["Node"]).objects)


def assert_both_connect(kubeconfig):
    assert nodes(KubernetesClient(kubeconfig)) == kubectl(kubeconfig) == 7


def test_a_token_file_is_relative_to_the_kubeconfig_and_may_end_in_a_newline(live, write, tmp_path):
    (tmp_path / "token").write_text(f"{live.plane.token}\n")
    assert_both_connect(write({"tokenFile": "token"}))


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
def test_the_ways_to_trust_a_server(live, write):
    data = base64.b64encode(live.plane.ca_file.read_bytes()).decode()
    assert_both_connect(write(certificate_authority=None, certificate_authority_data=data, tls_server_name=NAME))
    assert_both_connect(write(certificate_authority=None, insecure_skip_tls_verify=True))
    for wrong in ({"certificate_authority": None}, {"tls_server_name": "other.example"}):
        assert kubectl(write(**wrong)) is None
        with pytest.raises(SyncError, match="certificate verify failed"):
            nodes(KubernetesClient(write(**wrong)))


def test_no_python_is_stricter_about_a_ca_than_go():
    assert not transport.tls_context(trustme.CA().cert_pem.bytes()).verify_flags & ssl.VERIFY_X509_STRICT


def test_client_certificates_need_no_temporary_directory(live, write, plugin, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    tls.verify_mode, own = ssl.CERT_REQUIRED, authority.issue_cert("ada")
    certificate, key = own.cert_chain_pems[0].bytes(), own.private_key_pem.bytes()
    (tmp_path / "key.pem").write_bytes(key)
    if sys.platform == "linux":
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    with serving(fronts.Front, tls, plane=live.plane, fault=lambda path: None) as front:
        cluster = {"server": f"https://127.0.0.1:{front.server_port}", "certificate_authority": "ca.pem"}
        user = {"client-certificate-data": base64.b64encode(certificate).decode(), "client-key": "key.pem"}
        assert_both_connect(write(user, **cluster))
        assert_both_connect(
            write(plugin(clientCertificateData=certificate.decode(), clientKeyData=key.decode()), **cluster)
        )
        (tmp_path / "own.pem").write_bytes(certificate)
        monkeypatch.delattr(os, "memfd_create", raising=False)
        assert_both_connect(write({"client-certificate": "own.pem", "client-key": "key.pem"}, **cluster))


def test_a_server_without_tls_gets_no_credential(write, plugin, tmp_path):
    with serving(fronts.EmptyCluster) as server:
        for user in ({"token": "hunter2"}, {"username": "ada", "password": "hunter2"}, plugin(token="hunter2")):
            kubeconfig = write(user, server=f"http://127.0.0.1:{server.server_port}")
            assert nodes(KubernetesClient(kubeconfig)) == kubectl(kubeconfig) == 0
    assert (set(server.seen), (tmp_path / "runs").exists()) == ({None}, False)


def test_empty_and_missing_files_in_kubeconfig_are_passed_over(write, tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path / 'empty'}::{tmp_path / 'missing'}:{write()}")
    assert_both_connect(None)


def test_impersonation(live, write):
    user = {"token": live.plane.token, "as": "zoë", "as-uid": "7", "as-user-extra": {"a.io/b": ["c", "d"]}}
    assert kubectl(write(user)) is None
    with pytest.raises(SyncError, match=r'403: .*User "zoë" cannot list'):
        nodes(KubernetesClient(write(user)))
    assert_both_connect(write(user | {"as-groups": ["a", "system:masters"]}))


def test_a_plugin_is_told_what_kubectl_tells_it_and_runs_once_while_its_token_lasts(live, write, plugin, tmp_path):
    kubeconfig = write(plugin(token=live.plane.token, lifetime=120))
    take_snapshot(KubernetesClient(kubeconfig))
    assert kubectl(kubeconfig) == 7
    ours, theirs = map(json.loads, (tmp_path / "runs").read_text().splitlines())
    assert ours == theirs


def test_at_expiry_one_thread_runs_the_plugin(live, write, plugin, tmp_path):
    api = KubernetesClient(write(plugin(token=live.plane.token, lifetime=120)))
    nodes(api)
    login = api._session._login
    login._credential = login._credential._replace(expires_at=time.time())
    with ThreadPoolExecutor(24) as pool:
        assert set(pool.map(nodes, [api] * 24)) == {7}
    assert len((tmp_path / "runs").read_text().splitlines()) == 2


@pytest.mark.parametrize(
    ("user", "why"),
    [
        pytest.param(lambda plugin: plugin(3, token="hunter2"), "plugin plugin failed with exit code 3", id="it fails"),
        pytest.param(
            lambda plugin: plugin(token=["hunter2"]), "did not print an ExecCredential", id="its output is odd"
        ),
        pytest.param(
            lambda _: {"exec": {"command": "./none", "installHint": "Get it."}}, "cannot be run.*Get it", id="absent"
        ),
        pytest.param(lambda _: {"token": "hunter2\nhunter2"}, "characters that no token has", id="a broken token"),
        pytest.param(lambda _: {"token": ["hunter2"]}, r"users\[admin\].token", id="a token that is no text"),
        pytest.param(lambda _: {"client-certificate-data": "hunter2="}, "not a matching PEM pair", id="a broken key"),
        pytest.param(lambda _: {"auth-provider": {"name": "azure"}}, "exec plugin instead", id="a removed provider"),
    ],
)
def test_a_login_that_cannot_work_is_explained_and_never_shown(write, plugin, user, why):
    with pytest.raises((SyncError, InputError), match=why) as raised:
        nodes(KubernetesClient(write(user(plugin))))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("setting", ["server", "proxy_url"])
@pytest.mark.parametrize(
    "url", ["https://ada:hunter2@127.0.0.1:{}", "socks5://ada:hunter2@127.0.0.1:{}", "http://ada:hunter2/@127.0.0.1:{}"]
)
def test_a_password_in_a_url_is_never_shown(write, setting, url):
    with pytest.raises((SyncError, InputError)) as raised:
        nodes(KubernetesClient(write(**{setting: url.format(free_port())})))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(("scheme", "handler"), [("http", fronts.HttpProxy), ("socks5", fronts.SocksProxy)])
def test_proxy_url_gets_its_password_and_beats_no_proxy(live, write, monkeypatch, scheme, handler):
    monkeypatch.setenv("NO_PROXY", "*")
    with serving(handler, target=live.plane.port) as proxy:
        assert_both_connect(
            write(server=f"https://{NAME}", proxy_url=f"{scheme}://ada:p%40ss@127.0.0.1:{proxy.server_port}")
        )
    assert proxy.seen == [(NAME, "ada:p@ss")] * 2


def test_https_proxy_is_used_but_not_for_loopback(live, write, monkeypatch):
    with serving(fronts.HttpProxy, target=live.plane.port) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{proxy.server_port}")
        assert_both_connect(write())
        assert proxy.seen == []
        assert_both_connect(write(server=f"https://{NAME}"))
    assert len(proxy.seen) == 2


@pytest.mark.parametrize(
    ("no_proxy_list", "url", "direct"),
    [
        ("example.com", "https://api.example.com", True),
        ("example.com", "https://badexample.com", False),
        (".example.com", "https://example.com", False),
        ("a, *.example.com", "https://api.example.com", True),
        ("example.com:6443", "https://example.com", False),
        ("example.com:6443", "https://example.com:6443", True),
        ("192.0.2.0/24", "https://192.0.2.7:6443", True),
        ("2001:db8::/32", "https://[2001:db8::1]", True),
        ("", "https://example.com.", False),
    ],
)
def test_no_proxy_by_gos_rules(monkeypatch, no_proxy_list, url, direct):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", no_proxy_list)
    assert (transport.pool_for(url, transport.tls_context(b"", insecure=True)).proxy is None) is direct


def test_a_rotated_refresh_token_is_saved_so_that_kubectl_can_go_on(live, write, tmp_path):
    # A service account's token is a JWT with an expiry, as an id-token is.
    with serving(fronts.OpenIdProvider, id_token=live.account()[1]) as provider:
        config = {
            "idp-issuer-url": f"http://127.0.0.1:{provider.server_port}",
            "client-id": "n",
            "refresh-token": "first",
        }
        assert_both_connect(kubeconfig := write({"auth-provider": {"name": "oidc", "config": config}}))
        assert nodes(KubernetesClient(kubeconfig)) == 7
    [saved] = read_documents((tmp_path / "config").read_bytes(), "config")
    assert saved["users"][0]["user"]["auth-provider"]["config"] == config | {
        "refresh-token": "first+",
        "id-token": provider.id_token,
    }
    assert provider.seen == ["first"]


@pytest.fixture
def provider(live, write):
    """An OpenID provider, and a kubeconfig whose id-token has to be renewed by it."""
    with serving(fronts.OpenIdProvider, id_token=live.account()[1]) as server:
        config = {"idp-issuer-url": f"http://127.0.0.1:{server.server_port}", "refresh-token": "first"}
        server.kubeconfig = write({"auth-provider": {"name": "oidc", "config": config}})
        yield server


def test_syncs_that_start_together_refresh_once_and_save_in_place(provider):
    inode = os.stat(provider.kubeconfig).st_ino
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(nodes, [KubernetesClient(provider.kubeconfig) for _ in range(8)])) == {7}
    assert (provider.seen, os.stat(provider.kubeconfig).st_ino) == (["first"], inode)


@pytest.mark.parametrize(
    ("mode", "exit_code", "spent"),
    [pytest.param("rw", 0, ["first"], id="it is saved"), pytest.param("ro", 2, [], id="it is not spent")],
)
def test_a_refresh_token_in_a_file_that_is_mounted_into_a_read_only_folder(provider, tmp_path, mode, exit_code, spent):
    need(disks.can_mount(), "mount namespaces (unshare)")
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/config").touch()
    mounts = f"mount --bind -o ro folder folder && mount --bind -o {mode} config folder/config"
    sync = [KUBEFIT, "sync", "--kubeconfig", "folder/config", "-o", "snapshot.json"]
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{mounts} && exec "$@"', "sh", *sync]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, provider.seen) == (exit_code, spent), done.stderr
    assert ("first+" in (tmp_path / "config").read_text()) is bool(spent)


def test_the_command_of_the_gcp_provider(live, write, tmp_path):
    (tmp_path / "output").write_text(
        json.dumps({"credential": {"token": live.plane.token, "ends": "2999-01-01T00:00:00Z"}})
    )
    config = {
        "cmd-path": "cat",
        "cmd-args": str(tmp_path / "output"),
        "token-key": "{.credential.token}",
        "expiry-key": "{.credential.ends}",
    }
    assert nodes(KubernetesClient(write({"auth-provider": {"name": "gcp", "config": config}}))) == 7


@pytest.fixture
def front(live, write):
    with serving(fronts.Front, plane=live.plane, fault=lambda path: None) as server:
        server.kubeconfig = write(server=f"http://127.0.0.1:{server.server_port}")
        yield server


def test_a_busy_server_is_asked_again_ten_times(front):
    front.fault = lambda path: len(front.seen) <= 10 and 429
    assert nodes(KubernetesClient(front.kubeconfig)) == 7
    front.fault = lambda path: 429
    with pytest.raises(SyncError, match="answered 429"):
        nodes(KubernetesClient(front.kubeconfig))


def test_a_refused_watch_goes_on_where_it_was_without_listing_again(live, front):
    def asked(what):
        return sum(path.startswith(f"/api/v1/pods?{what}") for path in front.seen)

    front.fault = lambda path: path.startswith("/api/v1/pods?watch") and asked("watch") <= 12 and 429
    with Mirror(KubernetesClient(front.kubeconfig)) as mirror:
        live.store.create(late := pod("late", namespace="default"))
        try:
            until(lambda: any(found["metadata"]["name"] == "late" for found in mirror.snapshot()), "the pod")
        finally:
            live.store.delete(late)
    assert (asked("limit"), asked("watch")) == (1, 13)


def test_a_custom_kind_that_fails_is_left_out_and_named_but_a_built_in_one_is_fatal(front):
    front.fault = lambda path: "autoscaling.k8s.io" in path and 500
    snapshot = take_snapshot(KubernetesClient(front.kubeconfig))
    assert snapshot[-1]["failed"] == ["VerticalPodAutoscaler"]
    warnings = simulate({"kind": "apps", "snapshot": snapshot, "apps": pod()})["warnings"]
    assert any("failed to list VerticalPodAutoscaler" in warning["message"] for warning in warnings)
    front.fault = lambda path: path.startswith("/api/v1/pods") and 500
    with pytest.raises(SyncError, match="pods answered 500"):
        take_snapshot(KubernetesClient(front.kubeconfig))


class Versioned(fronts.EmptyCluster):
    """Answers /version with `server.version`, and serves only the core kinds."""

    def do_GET(self):
        if self.path.partition("?")[0] == "/version":
            return self.answer(*self.server.version)
        return self.answer(404, {}) if "watch" in self.path or self.path.startswith("/apis") else super().do_GET()


@pytest.mark.parametrize(
    ("answer", "recorded"),
    [
        ((200, {"gitVersion": "v1.35.2", "minor": "35", "emulationMajor": "1", "emulationMinor": "35"}), "v1.35.2"),
        ((200, {"gitVersion": "v1.35.2", "minor": "35", "emulationMajor": "1", "emulationMinor": "34"}), "v1.34"),
        ((403, {}), ""),
    ],
)
def test_the_version_that_the_server_behaves_as(write, answer, recorded):
    with serving(Versioned, version=answer) as server:
        assert KubernetesClient(write(server=f"http://127.0.0.1:{server.server_port}")).server_version() == recorded


def test_a_watching_sync_notices_an_upgrade(write):
    with (
        serving(Versioned, version=(200, {"gitVersion": "v1.33.4"})) as server,
        Mirror(KubernetesClient(write(server=f"http://127.0.0.1:{server.server_port}")), recheck=0.1) as mirror,
    ):
        assert mirror.snapshot()[-1]["serverVersion"] == "v1.33.4"
        server.version = 200, {"gitVersion": "v1.34.0"}
        wait_until(lambda: mirror.snapshot()[-1]["serverVersion"] == "v1.34.0", "the new version")
