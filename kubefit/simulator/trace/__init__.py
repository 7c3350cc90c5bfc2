"""Replays a GPU cluster's trace under several policies: the experiment behind `kubefit trace`."""
