"""The sizes of Spark's and Flink's pods. Both write memory as the JVM does, where ``512m`` is 512 MiB."""

import math
import re

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.pod_spec import PodTemplateSpec
from kubefit.scheduling.objects.quantity import Quantity
from kubefit.scheduling.text import shown
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.description import Value
from kubefit.simulator.operators.functions.lookup import Find
from kubefit.simulator.operators.templates import merged
from kubefit.simulator.operators.values import Scope

_MIB = 2**20
_LEAST_OVERHEAD = 384 * _MIB
_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,9})?) ?([kmgtp]?)(i?b?)", re.IGNORECASE)


def spark(application: Scope, find: Find) -> Manifest:
    """Derive the templates of the driver and the executors, and how many executors there are."""

    def setting(name: str) -> Value:
        return [f"spec.dynamicAllocation.{name}", _conf(f"dynamicAllocation.{name}")]

    derived: Manifest = {role: _spark_pod(application, role) for role in ("driver", "executor")}
    counts = [application.number(["spec.executor.instances", _conf("executor.instances")])]
    if application.get(setting("enabled")) in (True, "true"):
        counts += [application.number(setting(name)) for name in ("initialExecutors", "minExecutors")]
        derived["leastExecutors"] = application.number(setting("minExecutors")) or 0
        derived["mostExecutors"] = application.number(setting("maxExecutors"))
    return derived | {"executors": max((count for count in counts if count is not None), default=1)}


def flink(deployment: Scope, find: Find) -> Manifest:
    """Derive the size of each role, and the task managers that the job's parallelism needs."""
    derived: Manifest = {"doubts": []}
    for role in ("jobManager", "taskManager"):
        stated = [f"spec.{role}.resources.{part}" for part in ("requests", "limits")]
        size = {
            name: amount for path in reversed(stated) for name, amount in (deployment.get(path, Manifest) or {}).items()
        }
        size["cpu"] = deployment.get([*(f"{path}.cpu" for path in stated), f"spec.{role}.resource.cpu", 1], Quantity)
        size["memory"] = _bytes(deployment, [*(f"{path}.memory" for path in stated), f"spec.{role}.resource.memory"], 1)
        size.setdefault("ephemeral-storage", deployment.get(f"spec.{role}.resource.ephemeralStorage", Quantity))
        if not size["memory"]:
            derived["doubts"].append(f"It states no memory for its {role}, and Flink's own settings are not followed.")
        size = {name: amount for name, amount in size.items() if amount}
        container = {"name": "flink-main-container", "resources": {"requests": size, "limits": size}}
        derived[role] = {"spec": {"containers": [container]}}
    settings = "spec.flinkConfiguration"
    slots = deployment.number(
        [f"{settings}[taskmanager.numberOfTaskSlots]", f"{settings}.taskmanager.numberOfTaskSlots"]
    )
    tasks = deployment.number("spec.job.parallelism") or deployment.number(f"{settings}[parallelism.default]") or 1
    return derived | {"taskManagers": math.ceil(tasks / (slots or 1)) if deployment.holds("spec.job") else 0}


def _conf(key: str) -> str:
    return f"spec.sparkConf[spark.{key}]"


def _spark_pod(application: Scope, role: str) -> Manifest:
    own = f"spec.{role}"
    cores = [f"{own}.coreRequest", _conf(f"kubernetes.{role}.request.cores"), f"{own}.cores", _conf(f"{role}.cores"), 1]
    memory = _spark_memory(application, role)
    limits = {
        "memory": memory,
        "cpu": application.get([f"{own}.coreLimit", _conf(f"kubernetes.{role}.limit.cores")], Quantity),
    }
    if gpu := application.text(f"{own}.gpu.name"):
        limits[gpu] = application.number(f"{own}.gpu.quantity")
    elif vendor := application.text(_conf(f"{role}.resource.gpu.vendor")):
        limits[f"{vendor}/gpu"] = application.number(_conf(f"{role}.resource.gpu.amount"))
    resources = {"requests": {"cpu": application.get(cores, Quantity), "memory": memory}, "limits": limits}
    template = application.get(f"{own}.template", PodTemplateSpec) or {}
    # Spark runs in the template's container of its usual name, or else in the first.
    names = [container.get("name") for container in template.get("spec", {}).get("containers", ())]
    name = usual if (usual := f"spark-kubernetes-{role}") in names or not names else names[0]
    pod: Manifest = merged(template, {"spec": {"containers": [{"name": name, "resources": resources}]}})
    return pod


def _spark_memory(application: Scope, role: str) -> int:
    heap = _bytes(application, [f"spec.{role}.memory", _conf(f"{role}.memory"), "1g"], _MIB)
    overhead = _bytes(application, [f"spec.{role}.memoryOverhead", _conf(f"{role}.memoryOverhead")], _MIB)
    language = application.at("spec.type")
    if not overhead:
        usual = 0.4 if language in ("Python", "R") else 0.1
        factors = [
            _conf(f"{role}.memoryOverheadFactor"),
            "spec.memoryOverheadFactor",
            _conf("kubernetes.memoryOverheadFactor"),
            usual,
        ]
        if not re.fullmatch(r"[0-9]{0,3}\.?[0-9]{1,20}", factor := str(application.get(factors))):
            raise InputError(
                f'must be a number such as "0.1", not "{shown(factor)}".', field=application.source(factors)
            )
        overhead = max(_LEAST_OVERHEAD, int(float(factor) * (heap // _MIB)) * _MIB)
    if role == "executor" and language == "Python":
        overhead += _bytes(application, _conf("executor.pyspark.memory"), _MIB)
    if role == "executor" and application.at(_conf("memory.offHeap.enabled")) in (True, "true"):
        overhead += _bytes(application, _conf("memory.offHeap.size"), 1)
    return heap + overhead


def _bytes(scope: Scope, value: Value, unit: int) -> int:
    """Return an amount of memory, or 0 if none is stated. `unit` is that of a bare number."""
    if (text := scope.get(value)) is None:
        return 0
    if not (match := _SIZE.fullmatch(str(text).strip())):
        raise InputError(f'must be a size such as "512m" or "2g", not "{shown(str(text))}".', field=scope.source(value))
    number, prefix, suffix = match.groups()
    return int(float(number) * (1024 ** ("kmgtp".index(prefix.lower()) + 1) if prefix else 1 if suffix else unit))
