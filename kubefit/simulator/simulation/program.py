"""Solves mixed-integer linear programs. This is the only module that uses HiGHS."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

Terms = Mapping[int, float]
"""The coefficient of each variable."""

_HEURISTICS = "feasibility_jump", "rens", "rins", "root_reduced_cost"
_MOST_BRANCHES = 1000
_MOST_SECONDS = 30.0
"""A fallback time limit. The branch limit ends a hard case first, so that its answer is the same on any machine."""


class Solution(NamedTuple):
    """The result of minimising a program's objective."""

    floor: float
    """A value that no solution's objective is under. It is infinite if there is no solution."""
    values: list[float] | None
    """The variables' values in the best solution that was found."""
    optimal: bool = False


class Relaxation(NamedTuple):
    """The best solution of a program when no variable is held to whole numbers."""

    value: float
    values: list[float]
    reduced_costs: list[float]
    """By variable, the least that the objective rises with each unit that is added to it."""


class Program:
    """A linear program over integer and fractional variables."""

    def __init__(self, tick: Callable[[], None]) -> None:
        """`tick` is called during a long solve, and may raise to end it."""
        self._tick = tick
        self._bounds: list[tuple[float, float]] = []
        self._whole: list[int] = []
        self._rows: list[tuple[float, float, Terms]] = []
        self._relaxed: Any = None

    def variable(self, least: float = 0, most: float = math.inf, *, whole: bool = False) -> int:
        self._whole += [len(self._bounds)] if whole else []
        self._bounds.append((least, most))
        return len(self._bounds) - 1

    def require(self, terms: Terms, least: float = -math.inf, most: float = math.inf) -> None:
        """Add a constraint. It is scaled, since bytes and pod counts are too far apart for the solver's tolerances."""
        scale = max(map(abs, terms.values()), default=0) or 1
        scaled = {variable: coefficient / scale for variable, coefficient in terms.items() if coefficient}
        self._rows.append((least / scale, most / scale, scaled))

    def minimise(self, objective: Terms, *, heuristics: bool = True) -> Solution:
        """Return the best solution. The solver's `heuristics` take time, and may find one where branching does not."""
        import highspy

        solver, scale = self._solver(objective), max(objective.values())
        for variable in self._whole:
            solver.changeColIntegrality(variable, highspy.HighsVarType.kInteger)
        for name in () if heuristics else _HEURISTICS:
            solver.setOptionValue(f"mip_heuristic_run_{name}", False)
        self._run_with_ticks(solver)
        status, info = solver.getModelStatus(), solver.getInfo()
        if status == highspy.HighsModelStatus.kInfeasible:
            return Solution(math.inf, None)
        found = info.primal_solution_status == highspy.kSolutionStatusFeasible
        floor = max(0.0, info.mip_dual_bound * scale) if math.isfinite(info.mip_dual_bound) else 0.0
        optimal = status == highspy.HighsModelStatus.kOptimal
        return Solution(floor, list(solver.getSolution().col_value) if found else None, optimal)

    def fractional(self, objective: Terms, ranges: Mapping[int, tuple[float, float]]) -> Relaxation | None:
        """Return the best solution with these variables in these ranges, and none held to whole numbers."""
        import highspy

        solver = self._solver(objective)
        for variable, (least, most) in ranges.items():
            solver.changeColBounds(variable, least, most)
        solver.run()
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        solution, scale = solver.getSolution(), max(objective.values(), default=0)
        reduced_costs = [cost * scale for cost in solution.col_dual]
        return Relaxation(solver.getObjectiveValue() * scale, list(solution.col_value), reduced_costs)

    @property
    def size(self) -> int:
        """Return the number of coefficients."""
        return sum(len(terms) for _, _, terms in self._rows)

    def might_hold_with(self, values: Mapping[int, int]) -> bool:
        """Return False only if no solution, not even a fractional one, gives these variables these values."""
        import highspy

        self._tick()
        self._relaxed = solver = self._relaxed or self._solver({})
        fixed = np.array(list(values.values()), dtype=np.float64)
        solver.changeColsBounds(len(values), np.array(list(values), dtype=np.int32), fixed, fixed)
        solver.run()
        return bool(solver.getModelStatus() != highspy.HighsModelStatus.kInfeasible)

    def _run_with_ticks(self, solver: Any) -> None:
        raised: list[BaseException] = []

        def tick(event: Any) -> None:
            try:
                self._tick()
            except BaseException as error:  # It must not unwind through the solver's own frames.
                raised.append(error)
                event.interrupt()

        solver.cbMipInterrupt.subscribe(tick)
        solver.run()
        if raised:
            raise raised[0]

    def _solver(self, objective: Terms) -> Any:
        import highspy

        solver: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        options = {"output_flag": False, "threads": 1, "mip_rel_gap": 0.0, "mip_abs_gap": 1e-9}
        for name, value in (options | {"mip_max_nodes": _MOST_BRANCHES, "time_limit": _MOST_SECONDS}).items():
            solver.setOptionValue(name, value)
        least, most = np.array(self._bounds, dtype=np.float64).T
        solver.addVars(len(self._bounds), least.copy(), most.copy())
        scale = max(objective.values(), default=0) or 1
        for variable, weight in objective.items():
            solver.changeColCost(variable, weight / scale)
        lengths = [len(terms) for _, _, terms in self._rows]
        solver.addRows(
            len(self._rows),
            np.array([row[0] for row in self._rows], dtype=np.float64),
            np.array([row[1] for row in self._rows], dtype=np.float64),
            sum(lengths),
            np.cumsum([0, *lengths[:-1]], dtype=np.int32),
            np.array([variable for _, _, terms in self._rows for variable in terms], dtype=np.int32),
            np.array([coefficient for _, _, terms in self._rows for coefficient in terms.values()], dtype=np.float64),
        )
        return solver
