"""The Django app that keeps clusters, snapshots, jobs and reports."""
