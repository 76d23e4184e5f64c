"""The one failure of setting up."""


class SetupError(Exception):
    """A file cannot be used. The text gives the place, the cause and the remedy, and never quotes a value."""
