"""Tokens from a kubeconfig's `auth-provider`: OpenID Connect, and the command of the older `gcp` provider."""

import base64
import fcntl
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import reduce
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote_plus

import msgspec
import urllib3

from kubefit.scheduling.errors import InputError
from kubefit.simulator.manifests.yaml_documents import write_yaml
from kubefit.workers.sync import transport
from kubefit.workers.sync.credentials import pem
from kubefit.workers.sync.errors import SyncError
from kubefit.workers.sync.kubeconfig import Access, read_document

_MARGIN_SECONDS = 10
_TIMEOUT_SECONDS = 30
_LOCK_SECONDS = 5


def provider_token(access: Access) -> tuple[str, float]:
    """Return the provider's token, and when to ask for another."""
    assert access.user.auth_provider is not None
    name, config = access.user.auth_provider.name, access.user.auth_provider.config
    if name == "oidc":
        return _id_token(access)
    if name == "gcp" and config.get("cmd-path"):
        return _gcp_token(config)
    problem = f'"{name[:40]}" is no longer built into kubectl. Use your provider\'s exec plugin instead.'
    raise InputError(problem, object=access.source, field="auth-provider")


def _id_token(access: Access) -> tuple[str, float]:
    assert access.user_file is not None
    # Read again, since kubectl may have renewed the tokens, and the provider may honour a refresh token only once.
    token = _provider_config(read_document(access.user_file), access).get("id-token", "")
    if _expiry(token) <= time.time():
        with _locked(access.user_file) as file:
            document = read_document(access.user_file)
            config = _provider_config(document, access)
            if _expiry(config.get("id-token", "")) <= time.time():  # Whoever had the lock may have renewed it.
                config |= _refreshed(config, access)
                _overwrite(file, write_yaml(document))
        token = config["id-token"]
    return token, _expiry(token)


def _provider_config(document: Any, access: Access) -> dict[str, str]:
    try:
        user = next(entry["user"] for entry in document["users"] if entry["name"] == access.user_name)
        return user["auth-provider"]["config"] or {}
    except (LookupError, TypeError, StopIteration):
        raise SyncError(f"{access.user_file} has no settings for the oidc auth-provider.") from None


def _expiry(id_token: str) -> float:
    try:
        claims = msgspec.json.decode(base64.urlsafe_b64decode(id_token.split(".")[1] + "=="))
        return float(claims["exp"]) - _MARGIN_SECONDS
    except (ValueError, LookupError, TypeError, msgspec.DecodeError):
        return 0


def _refreshed(config: dict[str, str], access: Access) -> dict[str, str]:
    """The new id-token, and the refresh-token that replaces ours if the provider rotates them."""
    if not (config.get("refresh-token") and config.get("idp-issuer-url")):
        raise SyncError("the kubeconfig's id-token has expired, and it has no refresh-token. Log in again.")
    field = "idp-certificate-authority"
    authority = pem(access, config.get(f"{field}-data", ""), config.get(field, ""), field)

    def call(method: str, url: str, **options: Any) -> urllib3.BaseHTTPResponse:
        with transport.pool_for(url, transport.tls_context(authority)) as pool:
            return pool.request(method, url, timeout=_TIMEOUT_SECONDS, retries=False, **options)

    client, secret = config.get("client-id", ""), config.get("client-secret", "")
    grant = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    basic = urllib3.make_headers(basic_auth=f"{quote_plus(client)}:{quote_plus(secret)}")
    in_form = {"client_id": client} | ({"client_secret": secret} if secret else {})
    try:
        url = call("GET", f"{config['idp-issuer-url'].rstrip('/')}/.well-known/openid-configuration").json()
        # Providers take the client's login in one place or the other, and kubectl tries them in this order.
        for headers, fields in ((basic, grant), ({}, grant | in_form)):
            response = call("POST", url["token_endpoint"], headers=headers, fields=fields, encode_multipart=False)
            if response.status == 200:
                tokens = response.json()
                return {
                    "id-token": tokens["id_token"],
                    "refresh-token": tokens.get("refresh_token") or grant["refresh_token"],
                }
    except (urllib3.exceptions.HTTPError, OSError) as error:
        raise SyncError(f"the OpenID provider cannot be reached: {transport.cause_of(error)}") from None
    except (ValueError, LookupError, TypeError):
        raise SyncError("the kubeconfig's idp-issuer-url does not answer as an OpenID provider does.") from None
    raise SyncError(f"the OpenID provider refused the refresh-token with {response.status}. Log in again.")


@contextmanager
def _locked(kubeconfig: Path) -> Iterator[IO[bytes]]:
    """Yield the kubeconfig, locked and open for writing, so that no refresh token is spent and its successor lost."""
    try:
        with kubeconfig.open("r+b") as file:
            with suppress(OSError):  # Some network file systems have no such locks.
                fcntl.flock(file, fcntl.LOCK_EX)
            with _kubectls_lock(kubeconfig.with_name(f"{kubeconfig.name}.lock")):
                yield file
    except OSError as error:
        where = error.filename or kubeconfig
        raise SyncError(f"the id-token has expired, and a new one cannot be saved: {where}: {error.strerror}") from None


@contextmanager
def _kubectls_lock(lock: Path) -> Iterator[None]:
    deadline, is_ours = time.monotonic() + _LOCK_SECONDS, False
    while not is_ours:
        try:
            lock.touch(exist_ok=False)
            is_ours = True
        except FileExistsError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
        except OSError:
            break  # The file may be mounted into a read-only folder, where kubectl cannot lock or save it either.
    try:
        yield
    finally:
        if is_ours:
            lock.unlink(missing_ok=True)


def _overwrite(file: IO[bytes], content: bytes) -> None:
    """Write in place, because a bind-mounted file cannot be replaced."""
    # It grows by blank lines first, so that a full disk leaves the old content valid.
    file.write(b"\n" * (len(content) - file.seek(0, os.SEEK_END)))
    file.flush()
    file.seek(0)
    file.write(content)
    file.truncate()
    file.flush()


def _gcp_token(config: dict[str, str]) -> tuple[str, float]:
    def at(key: str, default: str) -> Any:
        return reduce(dict.__getitem__, config.get(key, default).strip("{.}").split("."), output)

    command = [config["cmd-path"], *config["cmd-args"].split()] if "cmd-args" in config else config["cmd-path"].split()
    try:
        output = msgspec.json.decode(subprocess.check_output(command, stdin=subprocess.DEVNULL))
        expiry = datetime.fromisoformat(at("expiry-key", "{.token_expiry}"))
        return str(at("token-key", "{.access_token}")), expiry.timestamp() - _MARGIN_SECONDS
    except (OSError, subprocess.CalledProcessError, msgspec.DecodeError, LookupError, TypeError, ValueError):
        raise SyncError("the cmd-path of the kubeconfig's gcp auth-provider gave no token.") from None
