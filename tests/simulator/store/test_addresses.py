import ssl

import pytest
from django.core.exceptions import ImproperlyConfigured

from kubefit.simulator.store.addresses import read_database_url, read_redis_url


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgres://ada:p%2F%23@db:5433/prod", ("ada", "p/#", "db", "5433", "prod")),
        ("postgres://ada:p@ss@db/prod", ("ada", "p@ss", "db", "", "prod")),
        ("postgres://ada:a,b@one:1,[::1]:2/prod?sslmode=require", ("ada", "a,b", "one,::1", "1,2", "prod")),
        ("postgres://ada:a,b@db/prod", ("ada", "a,b", "db", "", "prod")),
    ],
)
def test_database_urls(url, expected):
    database = read_database_url(url)
    assert tuple(str(database[key]) for key in ("USER", "PASSWORD", "HOST", "PORT", "NAME")) == expected


@pytest.mark.parametrize("password", ["hunter/2", "hunter#2", "hunter?2", "[hunter2", "12/hunter", "12?hunter"])
@pytest.mark.parametrize(
    ("read", "url"), [(read_database_url, "postgres://a:{}@db/x"), (read_redis_url, "redis://a:{}@db/0")]
)
def test_an_unescaped_password_is_explained_and_not_shown(read, url, password):
    with pytest.raises(ImproperlyConfigured, match=r"_URL must be a valid URL.*%2F") as raised:
        read(url.format(password))
    assert "hunter" not in str(raised.value)


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("redis://a:1,b:2/0", "one host"),
        ("redis://db/prod", "the number of a database"),
        ("redis://db?socket_timeout=soon", "socket_timeout as a number"),
        ("redis://db?ssl_cert_reqs=none", "not have the option ssl_cert_reqs"),
        ("rediss://db?ssl_cert_reqs=maybe", "required or none"),
        ("rediss://db?ssl_ca_certs=/no/such/file", "a readable file"),
    ],
)
def test_bad_redis_urls(url, why):
    with pytest.raises(ImproperlyConfigured, match=f"^REDIS_URL must .*{why}"):
        read_redis_url(url)


@pytest.mark.parametrize(
    ("query", "certificate", "name"),
    [
        ("", ssl.CERT_REQUIRED, True),
        ("ssl_check_hostname=false", ssl.CERT_REQUIRED, False),
        ("ssl_cert_reqs=CERT_NONE", ssl.CERT_NONE, False),
    ],
)
def test_tls_is_checked_unless_the_url_opts_out(query, certificate, name):
    assert read_redis_url(f"rediss://db?{query}").tls == {"ssl_cert_reqs": certificate, "ssl_check_hostname": name}
