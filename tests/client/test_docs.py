import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("program", re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S))
def test_the_programs_in_the_docs(program, service, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(program.replace("http://127.0.0.1:8000", service.url), {})
    assert capsys.readouterr().out.startswith("yes All 14 pods fit.\n")
