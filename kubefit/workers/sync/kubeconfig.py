"""Finds the cluster and the user to connect as, by kubectl's rules for kubeconfig files.

Using a kubeconfig runs the commands in it, which is why one is never taken over HTTP. No error quotes a value from one.
"""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.objects.base import View
from kubefit.scheduling.objects.decoding import without_nulls
from kubefit.simulator.manifests import read_documents

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

S = TypeVar("S", bound=msgspec.Struct)


class _Section(msgspec.Struct, frozen=True, rename="kebab"):
    """A part of a kubeconfig. Fields that kubectl does not know are passed over, as it does."""


class Extension(_Section, frozen=True):
    """A named piece of a cluster's entry that is meant for another program, such as a credential plugin."""

    name: str = ""
    extension: Any = None


class Cluster(_Section, frozen=True):
    """A kubeconfig's cluster: where the API server is, and how to trust it."""

    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()


class Variable(View, frozen=True):
    """An environment variable of a credential plugin."""

    name: str
    value: str = ""


class Exec(View, frozen=True):
    """A credential plugin: the command that prints a user's token or certificate."""

    command: str
    api_version: str = "client.authentication.k8s.io/v1beta1"
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProvider(_Section, frozen=True):
    """A user's `auth-provider`, with its settings and the tokens that it has saved."""

    name: str
    config: dict[str, str] = {}


class User(_Section, frozen=True):
    """A kubeconfig's user: the credentials, and whom to impersonate."""

    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class _Context(_Section, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(_Section, frozen=True):
    name: str = ""
    cluster: Any = None
    user: Any = None
    context: Any = None


class _File(_Section, frozen=True):
    clusters: tuple[_Entry, ...] = ()
    users: tuple[_Entry, ...] = ()
    contexts: tuple[_Entry, ...] = ()
    current_context: str = ""


class Access(NamedTuple):
    """A context's cluster and user, with the paths in them made absolute."""

    cluster: Cluster
    user: User
    source: str
    """What errors call the place that this was read from."""
    user_name: str = ""
    user_file: Path | None = None
    """The file that defines the user, where a renewed token is saved."""
    namespace: str = ""


def find_access(kubeconfig: str | None, context: str | None) -> Access:
    """Read this file, or else those in KUBECONFIG or ~/.kube/config, or else the service account of this pod."""
    source = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [Path(path).expanduser() for path in source.split(os.pathsep) if path]
    files = {path: _read_file(path) for path in dict.fromkeys(paths) if path.exists()}
    name = context or next(filter(None, (file.current_context for file in files.values())), None)
    if not (name or kubeconfig) and "KUBERNETES_SERVICE_HOST" in os.environ:
        return _service_account()
    if not files:
        raise InputError("there is no such kubeconfig. Name one with --kubeconfig.", object=source)
    if not name:
        raise InputError("has no current-context. Name a context with --context.", object=source)
    chosen, _ = _find(files, "context", name, _Context, source)
    cluster, cluster_file = _find(files, "cluster", chosen.cluster, Cluster, source)
    cluster = _with_absolute_paths(cluster, cluster_file, "certificate_authority")
    if not any(entry.name == chosen.user for file in files.values() for entry in file.users):
        return Access(cluster, User(), source, namespace=chosen.namespace)  # kubectl, too, goes on without a login.
    user, user_file = _find(files, "user", chosen.user, User, source)
    user = _with_absolute_paths(user, user_file, "token_file", "client_certificate", "client_key")
    if user.exec and os.sep in user.exec.command:
        user = replace(user, exec=_with_absolute_paths(user.exec, user_file, "command"))
    return Access(cluster, user, source, chosen.user, user_file, chosen.namespace)


def read_document(path: Path) -> Any:
    """The plain data in a kubeconfig file. An empty file is an empty kubeconfig."""
    try:
        return next(iter(read_documents(path.read_bytes(), str(path))), {})
    except InputError as error:
        raise InputError("is not a valid kubeconfig.", object=str(path), field=error.field) from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", object=str(path)) from None


def _read_file(path: Path) -> _File:
    return _convert(read_document(path), _File, path, "")


def _find(files: dict[Path, _File], kind: str, name: str, section: type[S], source: str) -> tuple[S, Path]:
    """The cluster, user or context of this name. The first file that has one wins."""
    entries = [(entry, path) for path, file in files.items() for entry in getattr(file, f"{kind}s")]
    for entry, path in entries:
        if entry.name == name:
            return _convert(getattr(entry, kind) or {}, section, path, f"{kind}s[{name}]"), path
    hint = did_you_mean(name, [entry.name for entry, _ in entries])
    raise InputError(f'there is no {kind} named "{name}".{hint}', object=source)


def _convert(data: Any, section: type[S], path: Path, field: str) -> S:
    try:
        return msgspec.convert(without_nulls(data), section)
    except msgspec.ValidationError as error:
        where = re.search(r"at `\$(.*)`$", str(error))
        field = f"{field}{where[1] if where else ''}".lstrip(".")
        raise InputError("is not valid in a kubeconfig.", object=str(path), field=field or "its content") from None


def _with_absolute_paths(section: S, file: Path, *fields: str) -> S:
    """Paths in a kubeconfig are relative to the file that holds them."""
    folder = file.absolute().parent
    return replace(section, **{field: str(folder / path) for field in fields if (path := getattr(section, field))})


def _service_account() -> Access:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt"))
    user, home = User(token_file=str(SERVICE_ACCOUNT / "token")), SERVICE_ACCOUNT / "namespace"
    namespace = home.read_text().strip() if home.is_file() else ""
    return Access(cluster, user, "the pod's service account", namespace=namespace)
