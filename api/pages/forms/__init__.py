"""Implements the form that asks a question. It only turns text into a request; the simulator validates the values."""
