"""Checks and callbacks on real workers, which are killed."""

from standardwebhooks import Webhook

from kubefit import Client
from tests.builders import deployment, node
from tests.support.receiver import receiver
from tests.support.service import Service


def test_a_callback_holds_up_no_job_and_outlasts_a_crash(tmp_path, postgres_and_redis):
    postgres, redis = postgres_and_redis
    servers = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url}
    with receiver() as hook:
        hook.statuses = [None]
        with Service(tmp_path, "--workers=1", env=servers | {"KUBEFIT_CALLBACK_HOSTS": hook.host}) as service:
            client, apps = Client(service.url), deployment(replicas=2, cpu=3)
            client.put_cluster("prod", [node("a"), node("b")])
            client.put_check("shop", "apps", cluster="prod", apps=apps, callback_url=hook.url)
            _, unanswered, _ = hook.calls.get(timeout=60)
            assert client.ask("apps", cluster="prod", apps=apps)["verdict"] == "yes"
            service.close()

            service.start()
            webhook = Webhook(service.run("manage", "callback_secret", check=True).stdout.strip())
            _, headers, body = hook.calls.get(timeout=60)
            assert headers["webhook-id"] == unanswered["webhook-id"]
            assert webhook.verify(body, headers)["data"]["verdict"] == "yes"
            client.put_cluster("prod", [node("a")])
            assert service.get("checks/shop/?wait=60").json()["verdict"] == "no"
            _, headers, body = hook.calls.get(timeout=60)
            assert webhook.verify(body, headers)["data"]["verdict"] == "no"
