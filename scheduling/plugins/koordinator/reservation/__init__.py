"""Room that is held for pods yet to come, as in Koordinator v1.4.1."""
