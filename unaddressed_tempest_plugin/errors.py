"""What ends a command without a traceback."""


class BadInput(Exception):
    """Names the option or file that cannot be used, and the fix."""


class Interrupted(KeyboardInterrupt):
    """A signal, such as SIGTERM, that ends the command as Ctrl-C does."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.signal_number = signal_number
