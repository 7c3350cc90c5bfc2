"""kubesim's protocol, shape for shape, as an adapter over the same jobs and one stored cluster."""
