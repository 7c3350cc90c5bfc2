"""Finds the largest requests of cpu, memory or ephemeral storage at which a workload would fit."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from msgspec.structs import astuple, replace

from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.objects.policies import LimitRange
from kubefit.scheduling.objects.quantity import CPU, MEMORY, Amounts, amounts, quantity_of
from kubefit.scheduling.objects.volumes import Resources
from kubefit.scheduling.text import listed
from kubefit.simulator.schema.report import Advice, RequestAdvice, SmallerRequest
from kubefit.simulator.simulation.advice.runner import AdviceRunner

_STORAGE = "ephemeral-storage"
_STEPS = {CPU: 1, MEMORY: 2**20, _STORAGE: 2**20}


def smaller_requests(runner: AdviceRunner) -> Iterator[Advice]:
    failure, spec = runner.failure, runner.template.spec
    words = " ".join([failure.message, *(cause.detail for cause in failure.causes)]).lower()
    stated = [
        amounts(resources.requests)
        for resources in (spec.resources, *(container.resources for container in spec.all_containers))
    ]
    now = {name: asked for name in _STEPS if (asked := max(requests.get(name, 0) for requests in stated))}
    lacking = [name for name in now if name in words]
    found = False
    for name in lacking:
        if largest := _largest(runner, name, now[name], {}):
            found = True
            yield _advice(runner, now, {name: largest})
    # The failure need not name both: memory may run out only once enough pods have their cpu.
    for first, second in () if found else combinations(now, 2):
        if first in lacking or second in lacking:
            # Find the most of one with the other out of the way, and then as much of the other as goes with it.
            most = _largest(runner, first, now[first], {second: _least(runner, second)})
            if most and (rest := _largest(runner, second, now[second], {first: most})):
                yield _advice(runner, now, {first: most, second: rest})
                return


def _least(runner: AdviceRunner, resource: str) -> int:
    """Return the smallest request that the namespace's LimitRanges allow, in whole steps."""
    ranges = runner.cluster.objects.all(LimitRange)
    rules = (rule for policy in ranges if policy.namespace == runner.template.namespace for rule in policy.spec.limits)
    least = max((amounts(rule.min).get(resource, 0) for rule in rules), default=0)
    return max(1, -(-least // _STEPS[resource])) * _STEPS[resource]


def _largest(runner: AdviceRunner, resource: str, now: int, others: Amounts) -> int | None:
    """Return an amount of the resource that fits while one step more does not, or None."""
    step = _STEPS[resource]

    def fits(steps: int) -> bool:
        return runner.fits(lambda template: _capped(template, others | {resource: steps * step}))

    too_many = -(-now // step)
    least = _least(runner, resource) // step
    # Strides grow as they go down. A LimitRange's ratio makes the smallest size no test of whether any helps.
    for enough in sorted({too_many * 3 // 4, too_many // 2, too_many // 4, too_many // 16, least}, reverse=True):
        if least <= enough < too_many:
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
        f"{'an' if name == _STORAGE else 'a'} {name} request of {quantity_of(name, cap)} "
        f"(now {quantity_of(name, now[name])})"
        for name, cap in caps.items()
    )
    where = f" in {'each of ' if len(changed) > 1 else ''}{listed(changed)}" if changed and len(containers) > 1 else ""
    first, *others = (SmallerRequest(name, now[name], cap) for name, cap in caps.items())
    message = runner.sentence(f"With {sizes}{where}", lambda template: _capped(template, caps))
    return RequestAdvice(*astuple(first), message=message, containers=changed, also=others[0] if others else None)
