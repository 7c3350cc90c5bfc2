"""Allocates cpusets and NUMA nodes as Koordinator v1.5.0 does. A NUMA node is called a zone here."""
