"""The plugins that look at a pod's volumes."""
