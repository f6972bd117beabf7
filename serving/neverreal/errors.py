"""The error that a user, not a programmer, has to act on."""


class NeverrealError(Exception):
    """Its message is one line that names the cause and the fix."""
