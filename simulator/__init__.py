"""One question, one report."""
