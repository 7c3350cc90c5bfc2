"""Instance types on the command line: in questions, in the list, and refreshed from the providers' output."""

import json
from pathlib import Path

import pytest

from kubefit.api.cli.values import node_groups

EC2_TYPE = {
    "InstanceType": "m99.large",
    "VCpuInfo": {"DefaultVCpus": 2},
    "MemoryInfo": {"SizeInMiB": 8192},
    "ProcessorInfo": {"SupportedArchitectures": ["arm64"]},
    "EbsInfo": {"MaximumEbsAttachments": 32},
    "NetworkInfo": {
        "MaximumNetworkInterfaces": 6,
        "Ipv4AddressesPerInterface": 10,
        "DefaultNetworkCardIndex": 0,
        "NetworkCards": [{"NetworkCardIndex": index, "MaximumNetworkInterfaces": 3} for index in (0, 1)],
    },
}
EC2_PRICES = """"FormatVersion","v1.0"
"Publication Date","2027-01-01T00:00:00Z"
"TermType","PricePerUnit","Instance Type","Tenancy","Operating System","Region Code"
"Reserved","0.05","m99.large","Shared","Linux","eu-west-1"
"OnDemand","0.04","m99.large","Shared","Windows","eu-west-1"
"OnDemand","0.11","m99.large","Shared","Linux","eu-west-1"
"""
GCE_TYPE = {"name": "n9a-standard-2", "guestCpus": 2, "memoryMb": 8192, "maximumPersistentDisks": 32}
GCE_PRICES = "name,region,hour,hourSpot\nn9a-standard-2,europe-west1,0.11,0.02\n"
AZURE_FACTS = {"vCPUs": "4", "vCPUsAvailable": "2", "MemoryGB": "8", "CpuArchitectureType": "Arm64"}
AZURE_SIZE = {
    "resourceType": "virtualMachines",
    "name": "Standard_D4-2ps_v99",
    "capabilities": [{"name": key, "value": own} for key, own in (AZURE_FACTS | {"MaxDataDiskCount": "31"}).items()],
}
METER = {"armSkuName": "Standard_D4-2ps_v99", "armRegionName": "uksouth", "currencyCode": "USD"}
METER |= {"type": "Consumption", "unitOfMeasure": "1 Hour"}
AZURE_PRICES = [METER | {"retailPrice": 0.02, "skuName": "D4 Spot"}, METER | {"retailPrice": 0.11}]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEFIT_INSTANCE_TYPES", str(tmp_path / "own"))
    return tmp_path / "own"


def listing(kubefit, arguments):
    return json.loads(kubefit(f"instance-types {arguments} -o json").stdout)


@pytest.mark.parametrize(
    ("text", "group"),
    [
        ("aws:m7i.large", {"instanceType": ["aws:m7i.large"]}),
        ("web,aws:m7*,aws:c7*", {"name": "web", "instanceType": ["aws:m7*", "aws:c7*"]}),
        ("gcp:*,arch=arm64,maxPods=64", {"instanceType": ["gcp:*"], "architectures": ["arm64"], "maxPods": 64}),
    ],
)
def test_the_flag(text, group):
    assert node_groups(text) == [group]


def test_a_plan_shows_each_chosen_type_with_its_count_and_cost(kubefit):
    Path("prices.csv").write_text("Type;Preis\nm7i.4xlarge;0,25 €\nm7i.8xlarge;2,00 €\n")
    line = "prediction -f examples/shop.yaml --node-group aws:m7i.* --prices prices.csv -o markdown"
    printed = kubefit(line).stdout
    assert "| Nodes | Price | EUR an hour | EUR a month |" in printed
    assert "| aws:m7i.4xlarge | 15.89 | 58.6Gi | 110 | 1 | 0.25 | 0.25 | 182.50 |" in printed
    assert "8xlarge" not in printed


def test_searching(kubefit):
    found = listing(kubefit, "aws:m7* --min-memory 16Gi --max-cpu 4 --arch arm64 --sort price")
    assert [own["instanceType"] for own in found] == ["aws:m7g.xlarge", "aws:m7gd.xlarge"]
    assert {own["instanceType"][:3] for own in listing(kubefit, "H100")} == {"aws", "gcp", "azu"}
    printed = kubefit("instance-types t3.medium --region eu-west-1").stdout
    assert " ".join(printed.splitlines()[2].split()) == "aws:t3.medium amd64 2 4Gi 1.93, 3.2Gi 17 26 0.0416 30.37"
    assert "us-east-1 on 2026-07-20, since it has none for eu-west-1" in printed


@pytest.mark.parametrize(
    ("name", "region", "shapes", "prices", "pods"),
    [
        ("aws:m99.large", "eu-west-1", {"InstanceTypes": [EC2_TYPE]}, EC2_PRICES, 29),
        ("gcp:n9a-standard-2", "europe-west1", [GCE_TYPE, GCE_TYPE], GCE_PRICES, 110),
        ("azure:Standard_D4-2ps_v99", "uksouth", [AZURE_SIZE], json.dumps({"Items": AZURE_PRICES}), 250),
    ],
    ids=["aws", "gcp", "azure"],
)
def test_a_refreshed_type_can_be_bought(kubefit, report, name, region, shapes, prices, pods):
    provider = name.partition(":")[0]
    before = listing(kubefit, provider)
    Path("prices").write_text(prices)
    printed = kubefit("instance-types --refresh - prices --date 2027-01-02", json.dumps(shapes).encode("utf-16")).stdout
    assert f"1 shape (1 new) and 1 price for {region}" in printed
    [new] = listing(kubefit, name)
    assert (new["arch"], new["cpu"], new["allocatable"]["pods"], new["attachLimit"]) == ("arm64", 2, pods, 31)
    assert [own for own in listing(kubefit, provider) if own != new] == before
    costs = report(f"capacity --cpu 1 --node-group {name},region={region}")["costs"]
    assert (costs["added"]["hourly"], costs["region"], costs["date"]) == (0.11, region, "2027-01-02")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m5.large,0.1\n", "goes to a question's --prices"),
        ('{"InstanceTypes": [{"InstanceType": "m5.large"}]}', "lacks the field 'ProcessorInfo'"),
        (json.dumps([GCE_TYPE | {"guestCpus": "many"}]), "Nothing was changed"),
        ("[]", "has no instance types"),
    ],
)
def test_a_bad_export_changes_nothing(kubefit, own_folder, text, message):
    result = kubefit("instance-types --refresh -", text)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert not list(own_folder.glob("*"))
