import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from ipaddress import ip_network

import pytest
from django.contrib.auth.hashers import PBKDF2PasswordHasher, make_password
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client

from kubefit.api import settings as shipped
from kubefit.simulator.store.models import FailedLogin
from tests.support.backends import until

PASSWORD = "correct horse battery"


@pytest.fixture(autouse=True)
def ada(db):
    User.objects.create_user("ada", password=PASSWORD)


def log_in(password, name="ada", address="192.0.2.1", **headers):
    client = Client(HTTP_HOST="localhost", REMOTE_ADDR=address, **headers)
    return client.post("/auth/login/", {"username": name, "password": password}).status_code


def test_guesses_are_logged_and_then_refused_unchecked_for_a_while(caplog, monkeypatch):
    assert [log_in(f"guess {number}") for number in range(5)] == [200] * 5
    with monkeypatch.context() as refused:
        refused.setattr(User, "check_password", lambda *_: pytest.fail("the password was hashed"))
        assert log_in(PASSWORD) == log_in(PASSWORD, name=" ada ") == 429
    assert caplog.text.count("failed login as 'ada' from 192.0.2.1") == 5
    assert "guess" not in caplog.text
    assert log_in(PASSWORD, address="192.0.2.2") == 302

    FailedLogin.objects.update(at=F("at") - timedelta(minutes=5))
    assert log_in(PASSWORD) == 302


def test_neither_many_addresses_nor_many_names_get_round_it():
    assert [log_in("guess", address=f"192.0.2.{number}") for number in range(21)][-2:] == [200, 429]
    assert [log_in("guess", f"user{number}", "198.51.100.1") for number in range(21)][-2:] == [200, 429]


@pytest.mark.parametrize(
    ("peer", "forwarded", "counted"),
    [
        pytest.param("192.0.2.1", "198.51.100.7", "192.0.2.1", id="an untrusted peer is not believed"),
        pytest.param("127.0.0.1", "198.51.100.7", "198.51.100.7", id="loopback is, with no public URL"),
        pytest.param("::ffff:10.0.0.1", "192.0.2.9, 198.51.100.7", "198.51.100.7", id="what the client wrote is not"),
        pytest.param("10.0.0.1", "198.51.100.7, 10.0.0.2", "198.51.100.7", id="two trusted proxies"),
        pytest.param("10.0.0.1", "[2001:db8::1]:4711", "2001:db8::1", id="a port"),
        pytest.param("10.0.0.1", "198.51.100.7, unknown", "10.0.0.1", id="no address"),
    ],
)
def test_only_a_trusted_proxy_is_believed(settings, peer, forwarded, counted):
    settings.TRUSTED_PROXIES = [*settings.TRUSTED_PROXIES, ip_network("10.0.0.0/8")]
    log_in("guess", address=peer, HTTP_X_FORWARDED_FOR=forwarded)
    assert FailedLogin.objects.get().address == counted


def test_a_password_typed_as_the_name_is_not_logged(caplog):
    assert [log_in("ada", name=PASSWORD) for _ in range(6)][-2:] == [200, 429]
    assert caplog.text.count("login as an unknown user") == 6
    assert PASSWORD not in caplog.text


def test_passwords_are_hashed_two_at_a_time_after_the_connection_is_released(settings, monkeypatch):
    settings.PASSWORD_HASHERS = shipped.PASSWORD_HASHERS
    released, hashing, finish = [], [], threading.Event()

    def slow_hash(*_):
        hashing.append(threading.get_ident() in released)
        finish.wait()

    monkeypatch.setattr(
        "kubefit.simulator.store.database.release_connection", lambda: released.append(threading.get_ident())
    )
    monkeypatch.setattr(PBKDF2PasswordHasher, "encode", slow_hash)
    with ThreadPoolExecutor(6) as pool:
        try:
            pool.map(make_password, [PASSWORD] * 6)
            until(lambda: len(released) == 6 and len(hashing) >= 2, "six logins to arrive")
            assert hashing == [True, True]
        finally:
            finish.set()
    assert len(hashing) == 6


def test_right_passwords_are_never_counted():
    assert {log_in(PASSWORD) for _ in range(25)} == {302}
