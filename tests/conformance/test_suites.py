import pytest

from tests.conformance.cases import SUITES, count_steps, read_cases
from tests.conformance.compare import disagreements

SHOWN = 10
CASES_REPLAYED = {"dra-basic": 10, "dra-gated": 10}
"""These are cut short to keep the tests quick. `replay` runs them whole."""


@pytest.mark.parametrize("suite", SUITES)
def test_every_step_agrees(suite):
    cases = read_cases(SUITES[suite])[: CASES_REPLAYED.get(suite)]
    assert count_steps(cases) > 0
    if wrong := [found for case in cases for found in disagreements(case)]:
        heading = f"{len(wrong)} of {count_steps(cases)} steps differ."
        rerun = f"To see one case: python -m tests.conformance.replay {suite} --case {wrong[0].case}"
        pytest.fail("\n".join([heading, *map(str, wrong[:SHOWN]), rerun]), pytrace=False)
