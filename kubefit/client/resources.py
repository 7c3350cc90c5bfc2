"""The types of what the HTTP API returns. They are plain dicts, with the API's own field names."""

from typing import Any, Literal, NotRequired, TypedDict

Json = dict[str, Any]


class Progress(TypedDict):
    """How much of a job's work is done."""

    done: int
    total: int


class _JobFields(TypedDict):
    id: str
    url: str
    kind: str
    cluster: str | None
    owner: str | None
    labels: dict[str, str]
    check: str | None
    snapshotAt: str | None
    status: Literal["queuing", "processing", "succeed", "failed", "stopped"]
    progress: Progress
    createdAt: str
    startedAt: str | None
    finishedAt: str | None
    error: str | None


class Job(_JobFields):
    """A job in any state. The list of jobs leaves `report` out."""

    verdict: Literal["yes", "no", "unknown"] | None
    summary: str | None
    report: NotRequired[Json | None]


class AnsweredJob(_JobFields):
    """A job that has its report. The report leaves out `placements` and `nodes`, which `Client.report` adds."""

    verdict: Literal["yes", "no", "unknown"]
    summary: str
    report: Json


class Cluster(TypedDict):
    """A stored cluster."""

    name: str
    url: str
    snapshotAt: str
    updatedAt: str
    nodes: int
    pods: int
    objects: dict[str, int]
    nodeGroups: dict[str, int]
    warnings: list[Json]


class Check(TypedDict):
    """A standing check. The list of checks leaves `request` and `history` out."""

    name: str
    url: str
    kind: str
    cluster: str
    owner: str | None
    labels: dict[str, str]
    verdict: Literal["yes", "no", "unknown"] | None
    summary: str | None
    error: str | None
    changedAt: str | None
    running: bool
    job: Job | None
    request: NotRequired[Json]
    history: NotRequired[list[Job]]
