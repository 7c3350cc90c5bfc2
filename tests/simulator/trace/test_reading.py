import gzip

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.trace.reading import read_nodes, read_pods

HEAD = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec"
PLAIN = f"{HEAD}\nzoë,12000,16384,1,1000,T4|V100\nb,500,0,0,0,\n"
SEMICOLONS = PLAIN.replace(",", ";")


def pods(data):
    rows = read_pods(data if isinstance(data, bytes) else data.encode(), "pods.csv")
    return [(*row.pod.template.requests.values(), *row.pod.annotations.values()) for row in rows]


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(PLAIN, id="plain"),
        pytest.param(PLAIN.replace("\n", "\r\n").encode("utf-8-sig"), id="Excel's UTF-8"),
        pytest.param(PLAIN.encode("cp1252"), id="Excel's plain CSV"),
        pytest.param(PLAIN.replace(",", "\t").encode("utf-16"), id="Excel's Unicode text"),
        pytest.param(PLAIN.replace("\n", "\r"), id="old Mac line ends"),
        pytest.param(gzip.compress(PLAIN.encode(), mtime=0), id="gzip"),
        pytest.param(f"sep=;\n{SEMICOLONS}", id="semicolons"),
        pytest.param(f"Pods, May\n,,\n{PLAIN},,,,,\n# note\nTotal,12500,16384,1,1000,\n", id="titles, blanks, totals"),
        pytest.param(PLAIN.replace(HEAD, HEAD.upper().replace("_", " ").replace(",", " , ")), id="typed headings"),
        pytest.param(PLAIN.replace("\nb", f"\n{HEAD}\nb"), id="two files joined"),
        pytest.param(PLAIN.replace("12000,16384", '"12,000","16,384.00"'), id="thousands"),
        pytest.param(SEMICOLONS.replace("12000;16384", "12.000;16\u00a0384,0"), id="thousands in Europe"),
        pytest.param(PLAIN.replace("12000,16384", "1.20E+04,16384.0"), id="floats"),
        pytest.param(PLAIN.replace("12000", "12000.000").replace(",500", ",500.000") + " ", id="three decimals"),
        pytest.param(PLAIN.replace("T4|V100", "T4 | V100").replace("0,\n", "0\n"), id="spaces and short rows"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(data):
    assert pods(data) == [(12000, 2**34, "1", "1000", "T4|V100"), (500, 0)]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (PLAIN.replace("12000", "12.5"), 'line 2: cpu_milli: must be a whole number .* not "12.5"'),
        (PLAIN.replace("12000", "-1"), "line 2: cpu_milli"),
        (PLAIN.replace("12000", "12.000").replace(",500", ",500.000"), "line 2: cpu_milli: .*without separators"),
        (PLAIN.replace("b,500", ",#N/A"), 'line 3: cpu_milli: .*"#N/A"'),
        (PLAIN.replace("16384", ""), "line 2: memory_mib: .* not empty"),
        (PLAIN.replace("12000", "12,000"), "line 2: has more cells"),
        (PLAIN.replace("1,1000", "1,1001"), "line 2: gpu_milli: .* to 1,000"),
        (PLAIN.replace("1,1000", "1,0"), "line 2: gpu_milli: is 0, but num_gpu is 1"),
        (PLAIN.replace("1,1000", "0,0"), "has no pod that asks for a GPU"),
        (PLAIN.replace("num_gpu", "num_gpus"), 'has no column "num_gpu". Is it "num_gpus"'),
        (PLAIN.replace("gpu_spec", "gpu_specs"), 'has a column "gpu_specs". Call it "gpu_spec"'),
        (PLAIN.replace("name", "cpu_milli"), "has two columns"),
        (HEAD, "has no rows"),
        (b"PK\x03\x04\x14\x00", "is a workbook"),
    ],
)
def test_what_cannot_be_read_for_sure_is_named(data, words):
    with pytest.raises(InputError, match=f"^pods.csv: {words}"):
        pods(data)


def test_the_optional_columns_may_be_absent():
    assert pods("cpu_milli,memory_mib,num_gpu,gpu_milli\n1,1,2,1000") == [(1, 2**20, "2", "1000", "")]
    assert read_nodes(b"sn,cpu_milli,memory_mib,gpu\na,1,1,2", "nodes.csv")[0].labels == {}


@pytest.mark.parametrize(
    ("rows", "words"), [("a,1,1,1\na,1,1,1", 'line 3: sn: "a" names two nodes'), ("a,1,1,0", "no node with a GPU")]
)
def test_bad_nodes(rows, words):
    with pytest.raises(InputError, match=words):
        read_nodes(f"sn,cpu_milli,memory_mib,gpu\n{rows}".encode(), "nodes.csv")
