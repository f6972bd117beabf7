"""The error that a user, not a programmer, has to act on."""


class NeverrealError(Exception):
    """Its message is one line that names the cause and the fix."""


class InvalidRequest(NeverrealError):
    """An unknown label or classifier, or a count or seed out of range."""


class Unavailable(NeverrealError):
    """The service is overloaded or restarting; the same request will work later."""
