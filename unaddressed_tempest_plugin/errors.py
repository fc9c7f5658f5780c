# SPDX-License-Identifier: Apache-2.0
"""What ends a command without a traceback."""


class BadInput(Exception):
    """Names the option or file that cannot be used, and the fix."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem}; {fix}" if fix else problem)
        self.problem, self.fix = problem, fix
