"""Kueue's rules for admitting a job: quota, flavors, topology and the order of the queues.

Nothing here knows of a run. `simulator/control_plane/kueue/` holds a run's pods back by these rules.
"""
