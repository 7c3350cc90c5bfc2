"""The objects of described kinds among the apps."""

from simulator.catalog import Catalog
from simulator.gangs.operators import check_gang_fields
from simulator.operators.expansion import Expansion, expand
from simulator.operators.finding import SecondObjects, custom_workloads
from simulator.snapshot import Snapshot


def expand_apps(catalog: Catalog, snapshot: Snapshot) -> list[Expansion]:
    find = SecondObjects(snapshot.kinds, snapshot.catalog, catalog)
    expansions = [expand(kind, owner, find) for kind, owner in custom_workloads(catalog, snapshot.kinds)]
    for expansion in expansions:
        check_gang_fields(expansion.owner)
    return expansions
