"""Builders of Karpenter's and eksctl's objects, and of the nodes of their pools."""

from tests.builders import node

TYPE, CAPACITY = "node.kubernetes.io/instance-type", "karpenter.sh/capacity-type"
NODE_POOL = "karpenter.sh/nodepool"


def rule(key, operator="In", *values, **fields):
    return {"key": key, "operator": operator, "values": list(values), **fields}


def node_pool(name="general", types=("m5.xlarge",), *rules, labels=None, template=None, **spec):
    """Its nodes are on demand, unless a rule names the capacity type. `template` adds to their spec."""
    rules = [*rules, *([rule(TYPE, "In", *types)] if types else [])]
    rules += [] if any(own["key"] == CAPACITY for own in rules) else [rule(CAPACITY, "In", "on-demand")]
    claim = {"nodeClassRef": {"kind": "EC2NodeClass", "name": "default"}, "requirements": rules, **(template or {})}
    spec["template"] = {"metadata": {"labels": labels or {}}, "spec": claim}
    return {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec}


def node_class(kind="EC2NodeClass", api="karpenter.k8s.aws/v1", status=None, **spec):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": "default"}, "spec": spec, "status": status or {}}


def eksctl(*managed, **fields):
    metadata = {"name": "prod", "region": "us-east-1"}
    head = {"apiVersion": "eksctl.io/v1alpha5", "kind": "ClusterConfig", "metadata": metadata}
    return head | {"managedNodeGroups": list(managed), **fields}


def member(name="n1", pool="general", key=NODE_POOL, instance_type="m6i.xlarge", zone="us-east-1a", **fields):
    labels = {key: pool, TYPE: instance_type, "topology.kubernetes.io/region": zone[:-1]}
    return node(name, zone=zone, labels=labels, **fields)
