"""`whatIf` and `followUp` over HTTP, on a stored cluster."""

from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def prod(api):
    api.put(
        "clusters/prod/",
        "\n---\n".join((EXAMPLES / name).read_text() for name in ("cluster.yaml", "what-if/autoscalers.yaml")),
    )


def test_the_query_alone_asks_about_the_peak_and_leads_to_its_plan(api, prod):
    report = api.ask("apps/?cluster=prod&whatIf=autoscalers=max,recommendations")["report"]
    assert {change["name"] for change in report["whatIf"]["changed"]} == {"api", "index"}
    request = {"cluster": "prod", "whatIf": {"autoscalers": "max", "recommendations": True}} | report["followUp"]
    assert api.ask("prediction/", request)["report"]["prediction"]["nodes"] == {"more": 1}
