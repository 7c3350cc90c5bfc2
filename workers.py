"""The old name of `kubefit.workers`."""

from kubefit.old_names import stand_in

stand_in(__name__)
