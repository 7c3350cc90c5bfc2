"""The plugin that sends the other plugins' annotations to the API server."""

from scheduling.framework import Plugin


class DefaultPreBind(Plugin):
    """The framework applies every annotation itself. This is here so that a configuration can name it."""

    name = "DefaultPreBind"
