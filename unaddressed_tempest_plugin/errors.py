"""What ends a command without a traceback."""


class BadInput(Exception):
    """Names the option or file that cannot be used, and the fix."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem}; {fix}" if fix else problem)
        self.problem, self.fix = problem, fix


class Interrupted(KeyboardInterrupt):
    """A signal, such as SIGTERM, that ends the command as Ctrl-C does."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.signal_number = signal_number
