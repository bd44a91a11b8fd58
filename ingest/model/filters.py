"""The FILTERS of every command: `--category boat,bus --instance 1-20 --camera 0,5`."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import date
from functools import cached_property
from itertools import islice
from typing import TypeVar

from ingest.errors import Argument, InputError, Problems
from ingest.model import verdicts
from ingest.model.names import NAME, NO_SCENES, attribute_name, clean_name
from ingest.model.splits import ALL_PARTS, PARTS

MOST_TERMS = 10_000
ANY_VERDICT = "all"
DISCARDED = "discarded"
Term = str | float | Iterable[str | float] | None
_NUMBER = r"(\d{1,9}(?:\.\d{1,9})?)"
_SPAN = re.compile(rf"{_NUMBER}(?:\s*-\s*{_NUMBER})?", re.ASCII)
_Word = TypeVar("_Word", bound=str)


@dataclass(frozen=True)
class Spans:
    """Numbers and closed ranges. With none, everything is in it."""

    spans: tuple[tuple[float, float], ...] = ()

    def __contains__(self, value: float | None) -> bool:
        return not self.spans or (value is not None and any(low <= value <= high for low, high in self.spans))


@dataclass(frozen=True)
class Filters:
    """Which images a query selects. An empty field is a filter that was not given."""

    collection: frozenset[str] = frozenset()
    category: frozenset[str] = frozenset()
    instance: Spans = Spans()
    background: Spans = Spans()
    camera: Spans = Spans()
    rotation: Spans = Spans()
    angle: Spans = Spans()
    light: Spans = Spans()
    focus: Spans = Spans()
    verdict: frozenset[str] = frozenset()
    check: frozenset[str] = frozenset()
    variant: Spans = Spans()
    split: frozenset[str] = frozenset()
    scene: frozenset[str] = frozenset()  # names, or `all` or `none`
    view: Spans = Spans()
    elevation: Spans = Spans()
    operator: frozenset[str] = frozenset()
    date: frozenset[str] = frozenset()  # days, and ranges such as 2027-01-04..2027-01-08
    rig: frozenset[str] = frozenset()
    calibration: frozenset[str] = frozenset()
    turnrig_version: frozenset[str] = frozenset()
    attribute: frozenset[str] = frozenset()  # each as NAME=VALUE

    @classmethod
    def parse(cls, **terms: Term) -> "Filters":
        """Each filter is text as on the command line, a number, or several of those."""
        defaults = {field.name: field.default for field in fields(cls)}
        problems = Problems()
        parsed: dict[str, object] = {}
        for name, term in terms.items():
            with problems:
                if name not in defaults:
                    raise InputError(f"There is no filter {name!r}. There are: {', '.join(defaults)}.")
                if term is not None:
                    words = [_CLEANED.get(name, _as_it_is)(name, word) for word in _words(name, term)]
                    parsed[name] = _spans(name, words) if isinstance(defaults[name], Spans) else frozenset(words)
        with problems:
            choose("verdict", terms.get("verdict"), ("passed", *verdicts.DOUBTS, ANY_VERDICT, DISCARDED))
        with problems:
            _check_split(_words("split", terms["split"]) if "split" in parsed else [])
        with problems:
            parsed["check"] = choose_checks("check", terms.get("check"))
        if parsed.get("check") and "verdict" not in parsed:
            problems.add(Argument("check"), "only narrows", Argument("verdict"), ". Give both.")
        if NO_SCENES in (scenes := _words("scene", terms["scene"]) if "scene" in parsed else []) and len(scenes) > 1:
            problems.add(Argument("scene"), f"{NO_SCENES} cannot stand beside other names.")
        problems.raise_any()
        return cls(**parsed)  # type: ignore[arg-type]

    def texts(self) -> dict[str, str]:
        """The filters that are set, each as a user would type it."""
        texts = {}
        for name, value in ((field.name, getattr(self, field.name)) for field in fields(self)):
            if isinstance(value, Spans):
                words = [f"{low:.12g}" if low == high else f"{low:.12g}-{high:.12g}" for low, high in value.spans]
            else:
                words = sorted(value)
            if words:
                texts[name] = ",".join(words)
        return texts

    @property
    def split_name(self) -> str | None:
        """The named split that `split` speaks of, if any."""
        return next((word.partition("/")[0] for word in self.split if word not in PARTS), None)

    @property
    def whole_split(self) -> bool:
        """Whether `split` is a named split with all its parts."""
        return self.split_name in self.split

    @property
    def parts(self) -> frozenset[str]:
        """The parts that `split` asks for. A split's name alone asks for all of them."""
        return frozenset(ALL_PARTS if self.whole_split else (w.rpartition("/")[2] for w in self.split))

    @property
    def only_scenes(self) -> bool:
        return bool(self.scene - {NO_SCENES} or self.view.spans)

    def allows_day(self, day: str | None) -> bool:
        spans = (word.split("..") for word in self.date)
        return not self.date or (day is not None and any(span[0] <= day <= span[-1] for span in spans))

    def allows_attributes(self, attributes: Mapping[str, str]) -> bool:
        """Each attribute that is named must have one of the values given for it."""
        return all(attributes.get(name, "").lower() in values for name, values in self._attribute_values.items())

    @cached_property
    def _attribute_values(self) -> dict[str, set[str]]:
        values: dict[str, set[str]] = {}
        for name, _, value in (word.partition("=") for word in self.attribute):
            values.setdefault(name, set()).add(value)
        return values

    def allows_doubts(self, bits: int) -> bool:
        """Whether an image with these packed doubts passes `verdict`, which looks at the checks in `check`, or at all.

        One that is discarded, or is owed an audit, passes only where it is asked for. `all` asks for the latter."""
        if bits & verdicts.DISCARDED_BIT:
            return DISCARDED in self.verdict
        if ANY_VERDICT in self.verdict:
            return True
        if bits & verdicts.OWED_BITS and "owed" not in self.verdict:
            return False
        doubts = {doubt for check, doubt in verdicts.unpack(bits).items() if not self.check or check in self.check}
        return not self.verdict or not self.verdict.isdisjoint(doubts or {"passed"})


def choose(argument: str, term: Term, known: tuple[_Word, ...]) -> frozenset[_Word]:
    """The words of a list, each of which must be known. `argument` names the list in an error."""
    words = [] if term is None else _words(argument, term)
    if unknown := [word for word in words if word not in known]:
        raise InputError(Argument(argument), f"does not know {unknown[0]!r}. It takes: {', '.join(known)}.")
    return frozenset(word for word in known if word in words)


def choose_checks(
    argument: str, term: Term, known: tuple[verdicts.Check, ...] = verdicts.CHECKS
) -> frozenset[verdicts.Check]:
    """The checks that a user's list names. `object` stands for present, unmoved and swapped."""
    groups = [name for name, checks in verdicts.CHECK_GROUPS.items() if set(checks) <= set(known)]
    return frozenset(verdicts.expand_checks(choose(argument, term, (*known, *groups))))


def _check_split(words: list[str]) -> None:
    for word in words:
        if not re.fullmatch(rf"{NAME}(/({'|'.join(ALL_PARTS)}))?", word):
            raise InputError(
                Argument("split"),
                f"does not know {word[:60]!r}. It takes {', '.join(PARTS)}, or NAME/PART for a named split.",
            )
    if len({"" if word in PARTS else word.partition("/")[0] for word in words}) > 1:
        raise InputError(Argument("split"), "takes parts of one split only.")


def _words(name: str, term: Term) -> list[str]:
    if isinstance(term, Mapping):
        term = [f"{key}={value}" for key, value in term.items()]
    parts = term if isinstance(term, Iterable) and not isinstance(term, str) else [term]
    comma = ",(?=[^,]*=)" if name == "attribute" else ","  # a value can hold one
    pieces = (piece for part in parts for piece in re.split(comma, unicodedata.normalize("NFC", str(part))))
    given = (word for piece in pieces if (word := " ".join(piece.lower().split())))
    words = list(islice(given, MOST_TERMS + 1))
    if not 0 < len(words) <= MOST_TERMS:
        raise InputError(Argument(name), f"takes from 1 to {MOST_TERMS} values, and got {'more' if words else 'none'}.")
    return words


def _as_it_is(name: str, word: str) -> str:
    return word


def _days(name: str, word: str) -> str:
    try:
        days = [date.today() if day == "today" else date.fromisoformat(day.strip()) for day in word.split("..", 1)]
    except ValueError:
        raise InputError(
            Argument(name), f"takes days such as 2027-01-05 or 2027-01-04..2027-01-08, or today; not {word[:40]!r}."
        ) from None
    if days[0] > days[-1]:
        raise InputError(Argument(name), f"{word} runs backwards.")
    return "..".join(map(str, days))


def _attribute(name: str, word: str) -> str:
    key, equals, value = word.partition("=")
    if not (equals and attribute_name(key)):
        raise InputError(Argument(name), f"takes NAME=VALUE, such as colour=red, not {word[:40]!r}.")
    return f"{attribute_name(key)}={value.strip()}"


_CLEANED = {
    "category": clean_name,
    "collection": clean_name,
    "scene": clean_name,
    "date": _days,
    "attribute": _attribute,
}


def _spans(name: str, words: list[str]) -> Spans:
    spans = []
    for word in words:
        match = _SPAN.fullmatch(word)
        if not match or (name not in ("angle", "elevation") and "." in word):
            raise InputError(Argument(name), f"takes numbers and ranges such as 0,5 or 1-20, not {word[:40]!r}.")
        low, high = float(match[1]), float(match[2] or match[1])
        if low > high:
            raise InputError(Argument(name), f"{word} runs backwards. Write {match[2]}-{match[1]}.")
        spans.append((low, high))
    return Spans(tuple(spans))
