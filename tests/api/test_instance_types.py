"""Instance types and prices in the service."""

import yaml
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from tests.builders import deployment, node


def test_a_file_of_prices_is_uploaded_and_the_page_shows_each_type(api):
    fields = {
        "apps": yaml.dump(deployment(replicas=3, cpu=1)),
        "nodeGroups": '{"instanceType": "aws:m7i.*"}',
        "prices": SimpleUploadedFile("prices.csv", "m7i.large;0,05 €\nm7i.xlarge;0,50 €".encode()),
    }
    job = api.ask("prediction/", encode_multipart(BOUNDARY, fields), content_type=MULTIPART_CONTENT)
    assert job["report"]["costs"]["added"] == {"nodes": 3, "hourly": 0.15, "monthly": 109.5}
    page = api.get(f"jobs/{job['id']}/", Accept="text/html").text
    assert all(words in page for words in ("<td>aws:m7i.large</td>", "EUR a month", "109.50", "your own prices"))
    assert "aws:m7i.xlarge" not in page


def test_nodes_of_a_type_are_added_to_a_stored_cluster_and_keep_their_price(api):
    api.put("clusters/prod/", [node()])
    assert api.post("clusters/prod/nodes/?instanceType=aws:m7i.large&count=2&diskSize=50Gi").status_code == 201
    job = api.ask("apps/?cluster=prod&prices=m7i.large=0.25", [deployment()])
    assert job["report"]["costs"]["existing"]["hourly"] == 0.5
    assert "365.00 a month" in api.get(f"jobs/{job['id']}/", Accept="text/html").text
