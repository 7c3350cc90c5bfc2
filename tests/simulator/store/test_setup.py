import pytest
from django.core.management import call_command

from tests.support.service import Service


@pytest.mark.django_db
def test_the_migrations_match_the_models(capsys):
    call_command("makemigrations", "--check", "--dry-run", skip_checks=True)
    assert "No changes" in capsys.readouterr().out


def test_each_installation_makes_up_its_own_secret_key_and_keeps_it(tmp_path):
    def key(folder):
        code = "from django.conf import settings; print(settings.SECRET_KEY)"
        return Service(folder).run("manage", "shell", "-v0", "-c", code, check=True).stdout.strip()

    first = key(tmp_path / "a")
    assert len(first) >= 50
    assert key(tmp_path / "a") == first != key(tmp_path / "b")
    assert (tmp_path / "a/data/secret-key").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("KUBEFIT_JOB_SECONDS", "soon"),
        ("KUBEFIT_MAX_NODES", "many"),
        ("KUBEFIT_TRUSTED_PROXIES", "ingress"),
        ("DATABASE_URL", "mysql://db/kubefit"),
        ("REDIS_URL", "sentinel://a:26379;sentinel://b:26379"),
        ("KUBEFIT_PUBLIC_URL", "https://kubefit.example/?a=b"),
        ("KUBEFIT_PUBLIC_URL", "https://kubefit.example/api"),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_named(tmp_path, name, value):
    done = Service(tmp_path, env={name: value}).run("serve", "--port=0", timeout=60)
    assert done.returncode == 2
    assert done.stderr.startswith(f"Error: {name} must")
