"""The functions that descriptions name in `derive`, for what paths cannot say: arithmetic, and second objects."""

from simulator.operators.functions.lookup import Function

FUNCTIONS: dict[str, Function] = {}
