from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from kubefit.api import access, filters, paging, reading, schema
from kubefit.api.example import reference
from kubefit.api.problems import Problem
from kubefit.api.serializers import ClusterSerializer
from kubefit.api.views.base import View
from kubefit.scheduling.errors import InputError
from kubefit.simulator import inventory
from kubefit.simulator.store.models import Cluster, Snapshot
from kubefit.workers import clusters

_NAME = schema.path_name("name", reference.CLUSTER_NAME)


def get_cluster(name: str) -> Cluster:
    try:
        return clusters.get(name)
    except clusters.UnknownCluster as error:
        raise Problem(404, str(error), field=error.field) from None


def get_node(cluster: str, node: str) -> dict[str, Any]:
    described = inventory.describe_node(clusters.snapshot_of(get_cluster(cluster)), node)
    if described is None:
        raise Problem(404, f'Cluster {cluster} has no node named "{node}".', object=f"Node {node}")
    return described


def _shown(request: Request, cluster: Cluster, status: int = 200) -> Response:
    return Response(ClusterSerializer(cluster, context={"request": request}).data, status)


@extend_schema_view(get=extend_schema(operation_id="clusters_list"))
class Clusters(View, ListAPIView[Cluster]):
    """The stored clusters. To make one, PUT a `kubectl get -o json` dump to `clusters/NAME/`."""

    queryset = Cluster.objects.all()
    serializer_class = ClusterSerializer
    pagination_class = paging.Offsets


@extend_schema(parameters=[_NAME])
class ClusterDetail(View):
    """A stored cluster: its last snapshot, and any simulated nodes."""

    name = "Cluster"
    permission_classes = [access.ChangesClusters]

    @extend_schema(responses=ClusterSerializer)
    def get(self, request: Request, name: str) -> Response:
        return _shown(request, get_cluster(name))

    @extend_schema(
        description="Creates the cluster, or replaces its snapshot. Simulated nodes stay.",
        **schema.body(schema.ref("Manifests"), reference.SNAPSHOT),
        responses={200: ClusterSerializer, 201: ClusterSerializer},
    )
    def put(self, request: Request, name: str) -> Response:
        reading.refuse_query(request)
        snapshot, old = reading.read_snapshot(request._request), clusters.find(name)
        if not snapshot.size and old and Snapshot.objects.filter(pk=old.snapshot_id, size__gt=0).exists():
            # kubectl prints an empty List when it cannot reach the cluster.
            raise InputError("holds no objects. To empty the cluster, DELETE it first.", object="the body")
        return _shown(request, clusters.replace_snapshot(name, snapshot), 200 if old else 201)

    @extend_schema(description="Deletes the cluster. Its jobs keep their snapshots.", responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        reading.refuse_query(request)
        clusters.delete(get_cluster(name).name)
        return Response(status=204)


@extend_schema(parameters=[_NAME])
class ClusterNodes(View):
    """All nodes, real and simulated, with their use."""

    permission_classes = [access.ChangesClusters]

    @extend_schema(
        operation_id="clusters_nodes_list",
        parameters=schema.NODE_LIST,
        responses={200: schema.page(schema.ref("ClusterNode"))},
    )
    def get(self, request: Request, name: str) -> Response:
        query, nodes = request.query_params, inventory.list_nodes(clusters.snapshot_of(get_cluster(name)))
        nodes = filters.stored_nodes_of_group(nodes, query)
        return self.paged(filters.matching(nodes, query.get("nodes", ""), filters.stored_node_text), paging.AllAtOnce())

    @extend_schema(
        description="Adds a node group, or a list of them.",
        **schema.body(
            {"anyOf": [schema.ref("NodeGroup"), schema.array(schema.ref("NodeGroup"))]}, reference.NODE_GROUP
        ),
        responses={201: ClusterSerializer},
    )
    def post(self, request: Request, name: str) -> Response:
        cluster = get_cluster(name)
        return _shown(request, clusters.add_nodes(cluster.name, reading.read_node_groups(request._request)), 201)

    @extend_schema(
        description="Deletes the simulated nodes. Real ones stay.",
        parameters=[OpenApiParameter("group", description="Only this group's.")],
        responses={204: None},
    )
    def delete(self, request: Request, name: str) -> Response:
        reading.refuse_query(request, "group")
        clusters.delete_nodes(get_cluster(name).name, request.query_params.get("group"))
        return Response(status=204)


@extend_schema(parameters=[_NAME, schema.path_name("node", reference.NODE_NAME)])
class ClusterNode(View):
    """One node: its pods, devices, NUMA cells, boards and disks."""

    name = "Node"

    @extend_schema(responses={200: schema.ref("ClusterNode")})
    def get(self, request: Request, name: str, node: str) -> Response:
        return Response(get_node(name, node))
