"""The largest cpu or memory request at which a workload would fit."""

from collections.abc import Iterator, Mapping

from msgspec.structs import astuple, replace

from scheduling.objects.pod import PodTemplate
from scheduling.objects.quantity import CPU, MEMORY, Amounts, amounts, quantity_of
from scheduling.objects.volumes import Resources
from scheduling.text import listed
from simulator.schema.report import Advice, RequestAdvice, SmallerRequest
from simulator.simulation.advice.runner import AdviceRunner

_STEPS = {CPU: 1, MEMORY: 2**20}


def smaller_requests(runner: AdviceRunner) -> Iterator[Advice]:
    failure, spec = runner.failure, runner.template.spec
    words = " ".join([failure.message, *(cause.detail for cause in failure.causes)]).lower()
    stated = [
        amounts(resources.requests)
        for resources in (spec.resources, *(container.resources for container in spec.all_containers))
    ]
    now = {name: max(requests.get(name, 0) for requests in stated) for name in _STEPS if name in words}
    found = False
    for name in now:
        if largest := _largest(runner, name, now[name], {}):
            found = True
            yield _advice(runner, now, {name: largest})
    if not found and len(now) == len(_STEPS):
        # It is too large in both. Find the most cpu with memory out of the way, and then the memory to go with it.
        cpu = _largest(runner, CPU, now[CPU], {MEMORY: _STEPS[MEMORY]})
        if cpu and (memory := _largest(runner, MEMORY, now[MEMORY], {CPU: cpu})):
            yield _advice(runner, now, {CPU: cpu, MEMORY: memory})


def _largest(runner: AdviceRunner, resource: str, now: int, others: Amounts) -> int | None:
    """Return an amount of the resource that fits while one step more does not, or None."""
    step = _STEPS[resource]

    def fits(steps: int) -> bool:
        return runner.fits(lambda template: _capped(template, others | {resource: steps * step}))

    too_many = -(-now // step)
    # Strides grow as they go down. A LimitRange's minimum makes the smallest size no test of whether any helps.
    for enough in sorted({too_many * 3 // 4, too_many // 2, too_many // 4, too_many // 16, 1}, reverse=True):
        if 0 < enough < too_many:
            if fits(enough):
                break
            too_many = enough
    else:
        return None
    while too_many - enough > 1:
        middle = (enough + too_many) // 2
        enough, too_many = (middle, too_many) if fits(middle) else (enough, middle)
    return enough * step


def _capped(template: PodTemplate, caps: Mapping[str, int]) -> PodTemplate:
    """Return the template with its requests lowered to `caps`. A limit that equalled its request still does."""

    def capped(resources: Resources) -> Resources:
        requests, limits = resources.requests, resources.limits
        lower = {name: quantity_of(name, cap) for name, cap in caps.items() if amounts(requests).get(name, 0) > cap}
        return Resources(
            requests | lower, limits | {name: lower[name] for name in lower if limits.get(name) == requests[name]}
        )

    spec = template.spec
    return template.with_spec(
        resources=capped(spec.resources),
        containers=tuple(replace(container, resources=capped(container.resources)) for container in spec.containers),
        init_containers=tuple(
            replace(container, resources=capped(container.resources)) for container in spec.init_containers
        ),
    )


def _advice(runner: AdviceRunner, now: Amounts, caps: Amounts) -> Advice:
    containers = runner.template.spec.all_containers
    changed = [
        container.name
        for container in containers
        if any(amounts(container.resources.requests).get(name, 0) > cap for name, cap in caps.items())
    ]
    sizes = listed(
        f"a {name} request of {quantity_of(name, cap)} (now {quantity_of(name, now[name])})"
        for name, cap in caps.items()
    )
    where = f" in {'each of ' if len(changed) > 1 else ''}{listed(changed)}" if changed and len(containers) > 1 else ""
    first, *others = (SmallerRequest(name, now[name], cap) for name, cap in caps.items())
    message = f"With {sizes}{where}, {runner.outcome}."
    return RequestAdvice(*astuple(first), message=message, containers=changed, also=others[0] if others else None)
