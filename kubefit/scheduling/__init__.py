"""The scheduler, which chooses a node for one pod at a time."""
