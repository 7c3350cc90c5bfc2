"""The old name of `kubefit.api`."""

from kubefit.old_names import stand_in

stand_in(__name__)
