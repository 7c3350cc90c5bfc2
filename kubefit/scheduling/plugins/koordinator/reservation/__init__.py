"""Reservations, which hold room for future pods, as in Koordinator v1.4.1."""
