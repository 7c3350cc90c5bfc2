"""The six policies of "Beware of Fragmentation" (USENIX ATC 2023): score plugins that also choose the card."""

from kubefit.scheduling.plugins.gpu_policies.baselines import BestFit, DotProd, GpuClustering, GpuPacking, Random
from kubefit.scheduling.plugins.gpu_policies.fgd import Fgd

POLICIES = (Fgd, BestFit, DotProd, GpuPacking, GpuClustering, Random)
