import pytest

from kubefit.scheduling.objects.quantity import amount, parse_quantity
from kubefit.scheduling.text import exact_amount
from tests.builders import deploy, node, pod


@pytest.mark.parametrize(
    ("written", "resource", "counted"),
    [
        ("129e6", "memory", 129_000_000),
        ("129M", "memory", 129_000_000),
        ("1Gi", "memory", 1_073_741_824),
        ("131072k", "memory", 131_072_000),
        ("1288490188800m", "memory", 1_288_490_189),
        ("1.5Gi", "memory", 1_610_612_736),
        ("1E", "memory", 10**18),
        ("1E3", "memory", 1000),
        ("8Ei", "memory", 2**63 - 1),
        (1e21 / 1e12, "memory", 10**9),
        (0.1, "cpu", 100),
        (2, "cpu", 2000),
        ("+.5", "cpu", 500),
        ("5.", "cpu", 5000),
        ("1e-3", "cpu", 1),
        ("1399600u", "cpu", 1400),
        ("1n", "cpu", 1),
        ("-0", "cpu", 0),
    ],
)
def test_the_grammar(written, resource, counted):
    assert amount(resource, parse_quantity(written).milli) == counted


@pytest.mark.parametrize(
    ("written", "problem"),
    [
        ("6GiB", '"6GiB" is not a quantity. Did you mean "6Gi"?'),
        ("512MB", '"512MB" is not a quantity. Did you mean "512Mi"?'),
        ("1K", '"1K" is not a quantity. Did you mean "1Ki"?'),
        ("", '"" is not a quantity.'),
        ("1,5", '"1,5" is not a quantity.'),
        ("-1", '"-1" is negative.'),
        ("1e30", '"1e30" is too large for a 64-bit amount.'),
        (True, 'must be a quantity such as "500m" or "1Gi", not true.'),
    ],
)
def test_a_bad_quantity_names_its_object_and_field(written, problem):
    with pytest.raises(ValueError, match="Pod default/p") as caught:
        deploy(node(), pod(cpu=1, memory=written))
    assert str(caught.value) == f"Pod default/p: spec.containers[0].resources.requests.memory: {problem}"


@pytest.mark.parametrize(
    ("resource", "counted", "shown"),
    [("cpu", 1500, "1500m"), ("cpu", 2000, "2"), ("memory", 2**29, "512Mi"), ("memory", 1_288_490_189, "1.2Gi")],
)
def test_amounts_in_sentences(resource, counted, shown):
    assert exact_amount(resource, counted) == shown
