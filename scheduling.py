"""The old name of `kubefit.scheduling`."""

from kubefit.old_names import stand_in

stand_in(__name__)
