"""The form that asks a question. It only turns text into a request: the simulator judges the values."""
