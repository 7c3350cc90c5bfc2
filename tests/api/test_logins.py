from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client

from simulator.store.models import FailedLogin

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


def test_a_forwarded_address_counts_only_behind_a_declared_proxy(settings):
    assert [log_in("guess", HTTP_X_FORWARDED_FOR=f"192.0.2.{number}") for number in range(6)][-1] == 429
    settings.PUBLIC_URL = settings.PUBLIC_URL._replace(scheme="http", netloc="kubefit.example")
    assert log_in(PASSWORD, HTTP_X_FORWARDED_FOR="192.0.2.1, 198.51.100.7") == 302


def test_right_passwords_are_never_counted():
    assert {log_in(PASSWORD) for _ in range(25)} == {302}
