"""How an operation fails."""


class Failure(Exception):
    """The message is for the user."""


class Refused(Failure):
    """The app-server answered a request with an error."""


class Disconnected(Failure):
    """The connection to the app-server ended, so the state of its threads is unknown."""
