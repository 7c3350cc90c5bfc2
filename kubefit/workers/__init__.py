"""Submits, claims, runs, stops and recovers jobs, and copies live clusters."""
