"""The errors that `Client` raises."""

from kubefit.client.resources import Job


class KubefitError(Exception):
    """The base class of the client's errors."""


class Refused(KubefitError):
    """The service refused a call, and would refuse it again. `object` and `field` say where the mistake is."""

    def __init__(self, detail: str, status: int = 400, object: str | None = None, field: str | None = None) -> None:
        super().__init__(detail)
        self.status, self.object, self.field = status, object, field


class NotFound(Refused):
    """The service has no such job, cluster, check or route."""


class Unavailable(KubefitError):
    """The service could not be reached, or stayed busy, for as long as the client tried."""


class _JobError(KubefitError):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.job = job


class JobStopped(_JobError):
    """A job ended without an answer, because a user or a limit stopped it."""

    def __str__(self) -> str:
        return f"job {self.job['id']} stopped without an answer: {self.job['error']}"


class WaitTimeout(_JobError):
    """A job did not end in the time that was given. It goes on, and `Client.wait` can wait for it again."""

    def __str__(self) -> str:
        return f"job {self.job['id']} is still {self.job['status']}."
