"""The one question that waits for the operator, between the rig's thread and the browser."""

import secrets
import threading
from collections.abc import Collection
from dataclasses import dataclass

from ingest.errors import InputError


class Conflict(InputError):
    """The request was made for a state that the rig is no longer in."""


@dataclass(frozen=True)
class Posted:
    """A question to the operator, with the answers that it takes."""

    ticket: str  # an answer must name it, so that a stale tab or a second key press confirms nothing
    question: object
    answers: Collection[str]


class Mailbox:
    """Holds the question that the rig's thread has asked, until a browser answers it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._posted: Posted | None = None
        self._answer: str | None = None

    @property
    def waiting(self) -> Posted | None:
        with self._lock:
            return None if self._answer else self._posted

    def post(self, question: object, answers: Collection[str]) -> None:
        """Replaces any other question, and drops the answer to that. The same question keeps its ticket."""
        with self._lock:
            if not (self._posted and self._posted.question == question):
                self._posted, self._answer = Posted(secrets.token_hex(8), question, answers), None

    def withdraw(self) -> None:
        with self._lock:
            self._posted = self._answer = None

    def reply(self, ticket: str, answer: str) -> None:
        with self._lock:
            if self._answer or not self._posted or self._posted.ticket != ticket:
                raise Conflict("That question is no longer open. Read the one that is shown now.")
            if answer not in self._posted.answers:
                raise InputError(f"The answers to this question are: {', '.join(self._posted.answers)}.")
            self._answer = answer

    def take(self) -> str | None:
        with self._lock:
            answer, self._answer = self._answer, None
            if answer:
                self._posted = None
            return answer
