"""The error of a sync that could not read the cluster."""


class SyncError(Exception):
    """A failure to read the cluster. `status` is the API server's answer, or None if there was none."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
