"""Allocates whole and shared GPUs, RDMA NICs and FPGAs as Koordinator v1.4.1 does."""
