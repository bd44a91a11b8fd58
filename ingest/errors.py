"""The errors that a user can meet. Their text is written for that user."""


class TurnrigError(Exception):
    """The job fell short."""


class InputError(TurnrigError):
    """Bad usage or input. It holds every fault found, so that one round of edits mends them all."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n".join([f"{len(self.problems)} problems:", *(f"- {problem}" for problem in self.problems)])


class Problems:
    """Gathers the InputErrors of several `with` blocks, to raise them as one."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, InputError):
            self.found += error.problems
        return isinstance(error, InputError)

    def add(self, problem: str) -> None:
        self.found.append(problem)

    def raise_any(self) -> None:
        if self.found:
            raise InputError(*dict.fromkeys(self.found))
