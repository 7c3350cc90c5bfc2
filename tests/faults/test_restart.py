"""A service that starts again reads its large clusters before any job asks for them, and sends the jobs there."""

import re

from tests.builders import deployment, node
from tests.support.backends import until
from tests.support.service import Service


def test_the_web_process_and_one_worker_read_a_stored_cluster_after_a_crash(tmp_path):
    nodes = [node(f"n{index}", labels={f"key-{key}": "x" * 60 for key in range(150)}) for index in range(400)]
    with Service(tmp_path) as service:
        assert service.put("clusters/prod/", json=nodes).status_code == 201
        until(lambda: "is preloaded" in service.log, "the worker")
        service.close()
        service.start()
        until(lambda: service.log.count("is preloaded") > 1 and "is open" in service.log, "both processes")
        *_, holder = re.findall(r"\[(\d+)\] snapshot \w+ is preloaded", service.log)
        for _ in range(20):
            assert service.ask("apps", cluster="prod", apps=deployment())["status"] == "succeed"
        assert set(re.findall(r"\[(\d+)\] job=\S+ started", service.log)) == {holder}
        assert service.log.count("is preloaded") == 2
