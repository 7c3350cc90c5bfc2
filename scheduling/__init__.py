"""One pod, one node: the scheduler itself."""
