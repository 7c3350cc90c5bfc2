"""Cpusets and NUMA nodes, as Koordinator v1.5.0 hands them out. A NUMA node is called a zone here."""
