"""Files of prices, as people save them."""

import pytest

from kubefit.simulator.instance_types.price_file import read_prices

PRICES = {"m7i.large": 0.0812, "batch": 2.304}


@pytest.mark.parametrize(
    ("data", "currency"),
    [
        pytest.param(b"m7i.large,0.0812\nbatch,2.304", None, id="no headings"),
        pytest.param(
            b"Our rates, 2026\n\nType,Rate\nm7i.large,0.0812\n,\nbatch,2.304\nTotal,2.39\n", None, id="titles"
        ),
        pytest.param("Typ;Preis\r\nm7i.large;0,0812 €\r\nbatch;2,304 €\r\n".encode("cp1252"), "EUR", id="German Excel"),
        pytest.param("USD/hour\tName\n$0.0812\tm7i.large\n$2.304\tbatch\n".encode("utf-16"), "USD", id="price first"),
        pytest.param(b"Owner,Instance,vCPUs,Hourly,Monthly\nops,m7i.large,2,0.0812,59\nml,batch,8,2.304,1682", None),
        pytest.param(b'sep=,\nm7i.large,"0,0812"\nbatch,"2,304"', None, id="quoted decimal commas"),
        pytest.param(b"m7i.large   $0.0812/hr\nbatch       $2.304/hr\n", None, id="aligned"),
        pytest.param(b"m7i.large=0.0812,batch=2.304", None, id="pairs"),
        pytest.param(b"# ours\nm7i.large: 0.0812\nbatch: 2.304\n", None, id="YAML"),
        pytest.param(b'{"currency": "GBP", "prices": {"m7i.large": 0.0812, "batch": 2.304}}', "GBP", id="JSON"),
    ],
)
def test_the_same_prices(data, currency):
    assert read_prices(data, "prices.csv") == {"prices": PRICES} | ({"currency": currency} if currency else {})


def test_other_rows_show_what_a_comma_means():
    assert read_prices(b'a,"1,250"\nb,0.5', "prices.csv")["prices"] == {"a": 1250, "b": 0.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,"1,250"', 'line 1: "1,250" could be 1.250 or 1250'),
        ("name,price\nm7i.large,0,08", "line 2: has more cells than the other rows"),
        ("m7i.large,0,08", "line 1: several columns could be the price"),
        ("m7i.large,n/a\nbatch,1", 'line 1: "n/a" is not a price'),
        ("batch,1\nm7i.large,", "line 2: has no price"),
        ("batch,1\nother,-1", 'line 2: "-1" is not a price'),
        ("batch,1\nBatch,2", "line 2: Batch has two prices, 1 and 2"),
        ("name,cost per month\nbatch,70", 'line 1: "cost per month" is not a price an hour'),
        ("a,$1\nb,€1", "has prices in EUR and USD"),
        ("name,price", "has no prices"),
        ('{"batch": "cheap"}', "batch: must be a number"),
    ],
)
def test_what_is_refused(text, message):
    with pytest.raises(ValueError, match=r"^prices\.csv: ") as raised:
        read_prices(text.encode(), "prices.csv")
    assert message in str(raised.value)
