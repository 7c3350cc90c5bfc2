"""The reasons why a job is not admitted, each in Kueue's words and in plain ones."""

from collections.abc import Iterable

from kubefit.scheduling.framework import Cause
from kubefit.scheduling.objects.node import Taint
from kubefit.scheduling.objects.quantity import CPU, Quantity, is_bytes
from kubefit.scheduling.text import counted, exact_amount, listed, shown
from kubefit.simulator.kinds.kueue import ResourceFlavor
from kubefit.simulator.kueue.jobs import Job, PodSet, Reason, Wait
from kubefit.simulator.kueue.quota import FlavorResource, QuotaTree


def no_local_queue(job: Job) -> Wait:
    name = shown(job.local_queue)
    detail = f"The namespace {job.namespace} has no LocalQueue called {name}, so Kueue never admits it."
    return Wait.because(f"LocalQueue {name} doesn't exist", f"names the LocalQueue {name}, which is missing", detail)


def no_cluster_queue(job: Job, name: str) -> Wait:
    name = shown(name)
    detail = f"Its LocalQueue {job.local_queue} points to the ClusterQueue {name}, which does not exist."
    return Wait.because(
        f"ClusterQueue {name} doesn't exist", f"needs the ClusterQueue {name}, which is missing", detail
    )


def inactive(kind: str, name: str, why: str) -> Wait:
    detail = f"The {kind} {name} admits nothing, because {why}."
    return Wait.because(f"{kind} {name} is inactive", f"is held by the inactive {kind} {name}", detail)


def wrong_namespace(job: Job, queue: str, selector: object | None) -> Wait:
    takes = "has no namespaceSelector, so it takes no namespace. Write {} for all" if selector is None else ""
    takes = takes or f"takes only namespaces with {selector}, and {job.namespace} is not one"
    return Wait.because(
        "workload namespace doesn't match ClusterQueue selector",
        f"is in a namespace that the ClusterQueue {queue} does not take",
        f"The ClusterQueue {queue} {takes}.",
    )


def behind(head: Job, queue: str) -> Wait:
    """Kueue writes nothing on a Workload that it has not come to, so this message is kubefit's own."""
    first = head.key.owner
    return Wait.because(
        f"waiting behind {first} in ClusterQueue {queue}",
        f"waits behind {first.key} in the ClusterQueue {queue}",
        f"The ClusterQueue {queue} is StrictFIFO, so it admits nothing until it can admit {first.title}.",
    )


def no_priority_class(name: str) -> Wait:
    name = shown(name)
    detail = f"Kueue makes no Workload for it until the WorkloadPriorityClass {name} exists."
    brief = f"names the WorkloadPriorityClass {name}, which is missing"
    return Wait.because(f'WorkloadPriorityClass.kueue.x-k8s.io "{name}" not found', brief, detail)


def incomplete_group(name: str, present: int, total: int) -> Wait:
    name = shown(name)
    detail = f"Its pod group {name} has {present:,} of {counted(total, 'pod')}, and Kueue admits only the whole group."
    return Wait.because(
        f"'{name}' group has fewer runnable pods than expected", f"waits for the rest of its pod group {name}", detail
    )


def deactivated(workload: str) -> Wait:
    detail = f"Its Workload {workload} has `active: false`, so Kueue does not admit it."
    return Wait.because("The workload is deactivated", "is deactivated in Kueue", detail)


def not_covered(resource: str, queue: str) -> Reason:
    detail = (
        f"The ClusterQueue {queue} covers no {resource}, and Kueue admits no job that asks for a resource it lacks."
    )
    cause = Cause(f"asks for {resource}, which the ClusterQueue {queue} does not cover", detail)
    return Reason(f"resource {resource} unavailable in ClusterQueue", cause)


def untolerated(taint: Taint, flavor: str, queue: str) -> Reason:
    written = f"{{{taint.key} {taint.value} {taint.effect} <nil>}}"  # As Go prints the struct.
    why = f"It does not tolerate the taint {taint} of the flavor {flavor}."
    return unsuitable(f"untolerated taint {written} in flavor {flavor}", why, queue)


def unsuitable(message: str, why: str, queue: str) -> Reason:
    return Reason(message, Cause(f"suits no flavor of the ClusterQueue {queue}", why, goes_without_saying=True))


def short_of_quota(tree: QuotaTree, queue: str, what: FlavorResource, earlier: int, asked: int) -> Reason:
    """Return the reason for a pod set that has `asked` for more than is left, after the job's `earlier` sets."""
    flavor, resource = what
    wanted, left, most = earlier + asked, tree.available(queue, what), tree.available(queue, what, if_idle=True)
    needs = f"It needs {exact_amount(resource, wanted)} {resource} of the flavor {flavor}"
    borrowed = ", with what it may borrow" if len(tree.path(queue)) > 1 else ""
    if wanted > most:
        message = (
            f"insufficient quota for {resource} in flavor {flavor}, previously considered podsets requests "
            f"({_quantity(resource, earlier)}) + current podset request ({_quantity(resource, asked)}) > "
            f"maximum capacity ({_quantity(resource, most)})"
        )
        detail = f"{needs}, and the ClusterQueue {queue} never has more than {exact_amount(resource, most)}{borrowed}."
        cause = Cause(f"needs more {resource} than the ClusterQueue {queue} can ever give", detail)
        return Reason(message, cause, what, wanted, wanted - left)
    more = _quantity(resource, wanted - left)
    detail = (
        f"{needs}, and the ClusterQueue {queue} has {exact_amount(resource, left)} left of "
        f"{exact_amount(resource, most)}{borrowed}."
    )
    return Reason(
        f"insufficient unused quota for {resource} in flavor {flavor}, {more} more needed",
        Cause(f"is short of {resource} quota in the ClusterQueue {queue}", detail),
        what,
        wanted,
        wanted - left,
        is_temporary=True,
    )


def no_domain(pod_set: PodSet, flavors: tuple[ResourceFlavor, ...], most: int, queue: str) -> Reason:
    """Return the reason for a pod set of which the topology holds only `most` pods."""
    topology = max(flavor.spec.topology_name for flavor in flavors)
    count, level = pod_set.size, pod_set.topology.required
    fit = f"allows to fit only {most} out of" if most else "doesn't allow to fit any of"
    where, has = (f"in one {level}", "the roomiest has") if level else (f"in the topology {topology}", "it has")
    size = listed(f"{exact_amount(name, asked)} {name}" for name, asked in pod_set.template.requests.items() if asked)
    pods = counted(count, "pod") + (f" of {size}" if size else "")
    detail = f"The ClusterQueue {queue} admits it only with room for {pods} {where}"
    cause = Cause(f"finds no room for {counted(count, 'pod')} {where}", f"{detail}, and {has} room for {most:,}.")
    return Reason(f'topology "{topology}" {fit} {count} pod(s)', cause, flavors=flavors, pod_set=pod_set)


def not_one_topology(flavors: Iterable[str], queue: str) -> Reason:
    names = sorted(flavors)
    if not names:
        return unsuitable("no TAS flavor assigned", "It asks for no resource of a flavor with a topology.", queue)
    why = f"Its resources would come from the flavors {listed(names)}, and only one may have a topology."
    return unsuitable(f"more than one TAS flavor assigned: {', '.join(names)}", why, queue)


def _quantity(resource: str, amount: int) -> Quantity:
    return Quantity(amount if resource == CPU else amount * 1000, binary=is_bytes(resource) and not amount % 1024)
