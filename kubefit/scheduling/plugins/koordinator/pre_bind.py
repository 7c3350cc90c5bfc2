"""The plugin that sends the other plugins' annotations to the API server."""

from kubefit.scheduling.framework import Plugin


class DefaultPreBind(Plugin):
    """A plugin that does nothing, so that a configuration can name it. The framework applies annotations itself."""

    name = "DefaultPreBind"
