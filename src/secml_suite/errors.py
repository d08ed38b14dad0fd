"""The two ways in which a command stops without a traceback."""


class UserError(ValueError):
    """A problem that the user can fix. Its message is one line that names the cause."""


class Interrupted(BaseException):
    """SIGINT or SIGTERM arrived. Not a KeyboardInterrupt, which Lightning turns into its own exit."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number
