"""The questions that setup asks, and how their typed answers are read."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, Literal, Protocol, TypeVar

from ingest.errors import InputError

Topic = Literal[
    "overwrite",
    "ready",
    "retry",
    "table_port",
    "steps_per_turn",
    "index",
    "lamp_port",
    "board",
    "relays",
    "lamp_count",
    "first_camera",
    "camera_order",
    "cameras_right",
    "overhead",
    "lamp_order",
    "clockwise",
    "arch",
    "arm_port",
    "carries",
    "arm_camera",
    "arm_base",
    "arm_heading",
    "arm_tool",
]
_T = TypeVar("_T")


@dataclass(frozen=True, kw_only=True)
class Question(ABC, Generic[_T]):
    """A question of setup, and how its answer is read."""

    topic: Topic
    text: str
    default: str = ""  # what an empty answer stands for
    picture: Path | None = None
    problem: str | None = None  # with the last answer, or with what came of it

    @abstractmethod
    def parse(self, answer: str) -> _T:
        """Raises InputError."""


@dataclass(frozen=True, kw_only=True)
class Confirm(Question[bool]):
    """A question that is answered yes or no."""

    def parse(self, answer: str) -> bool:
        if answer.lower() not in ("y", "yes", "n", "no"):
            raise InputError("Answer y or n.")
        return answer.lower().startswith("y")


@dataclass(frozen=True, kw_only=True)
class Number(Question[int]):
    """A question that is answered with a whole number."""

    least: int = 1
    most: int

    def parse(self, answer: str) -> int:
        if not (re.fullmatch(r"[0-9]{1,9}", answer) and self.least <= int(answer) <= self.most):
            raise InputError(f"Answer with a whole number from {self.least} to {self.most}.")
        return int(answer)


@dataclass(frozen=True, kw_only=True)
class Measures(Question[tuple[float, ...]]):
    """A question that is answered with `count` decimal numbers."""

    count: int

    def parse(self, answer: str) -> tuple[float, ...]:
        words = re.findall(r"[^\s,;()\[\]]+", answer)
        if len(words) != self.count or not all(re.fullmatch(r"[-+]?[0-9]{1,6}(\.[0-9]+)?", word) for word in words):
            many = f"{self.count} numbers, with spaces in between" if self.count > 1 else "a number"
            raise InputError(f"Answer with {many}. Use a point for decimals, and no unit.")
        return tuple(map(float, words))


@dataclass(frozen=True, kw_only=True)
class Choose(Question[str]):
    """A question that is answered with one of its options."""

    options: Mapping[str, str] = field(default_factory=dict)  # what to answer, and what it means

    def parse(self, answer: str) -> str:
        for key in self.options:
            if key.lower() == answer.lower():
                return key
        raise InputError(f"Answer with one of: {', '.join(self.options)}.")


@dataclass(frozen=True, kw_only=True)
class Arrange(Question[tuple[str, ...]]):
    """A question that is answered with some of its labels, in order. With `or_again`, `again` gives none."""

    labels: tuple[str, ...]
    most: int
    or_again: bool = False

    def parse(self, answer: str) -> tuple[str, ...]:
        if self.or_again and answer.lower() == "again":
            return ()
        words = re.findall(r"[^\s,;]+", re.sub(r"\b(\d{1,2})-(\d{1,2})\b", _spelled_out, answer.upper()))
        if all(len(label) == 1 for label in self.labels) and not any(c.isdigit() for c in self.labels):
            words = list("".join(words))
        if unknown := [word for word in words if word not in self.labels]:
            raise InputError(f"There is no {unknown[0][:20]!r}. Choose from: {' '.join(self.labels)}.")
        if twice := [word for word in words if words.count(word) > 1]:
            raise InputError(f"{twice[0]} is there twice.")
        if not 1 <= len(words) <= self.most:
            raise InputError(f"List 1 to {self.most} of them, with spaces in between.")
        return tuple(words)


def _spelled_out(span: re.Match[str]) -> str:
    return " ".join(map(str, range(int(span[1]), int(span[2]) + 1))) or span[0]


class Interviewee(Protocol):
    """Whoever answers setup's questions."""

    def tell(self, text: str) -> None: ...

    def answer(self, question: Question[_T]) -> str: ...


def ask(person: Interviewee, question: Question[_T]) -> _T:
    """Repeats the question until its answer can be read."""
    while True:
        answer = person.answer(question).strip()  # its own InputError says that there is nobody to ask
        try:
            return question.parse(answer or question.default)
        except InputError as error:
            question = replace(question, problem=str(error))
