"""The result of one check, for one camera at one angle or in one view."""

from dataclasses import dataclass, replace

from ingest.model.verdicts import Check, Verdict

# These fail when their figure is under their limit. The others fail when its size is over it.
LOWER_LIMITS: frozenset[Check] = frozenset({"focus", "present"})


@dataclass(frozen=True)
class CheckResult:
    """A verdict, with the figure that was measured and the limit that it was held against."""

    check: Check
    verdict: Verdict
    figure: float | None = None
    message: str = ""  # for a failure: what was seen, and what to do. "{camera}" stands for the camera's name
    limit: float | None = None
    near_miss: str = ""  # for a pass by a figure that a sound rig seldom gives: the message of its failure

    @property
    def failed(self) -> bool:
        return self.verdict == "failed"

    @property
    def load(self) -> float:
        """How much of its room the figure uses up: above 1 the check fails."""
        if self.figure is None or not self.limit:
            return 0.0
        share = abs(self.figure) / self.limit
        return 1 / max(share, 1e-3) if self.check in LOWER_LIMITS else share


def judged(check: Check, figure: float, fault: str | None) -> CheckResult:
    """For a test that has no limit to set."""
    return CheckResult(check, "failed" if fault else "passed", round(float(figure), 4), fault or "")


def against_limit(check: Check, figure: float, limit: float, fault: str, *, unusual: bool = False) -> CheckResult:
    """`fault` is the message in case the figure is beyond the limit. A pass that is `unusual` is a near miss."""
    if figure < limit if check in LOWER_LIMITS else abs(figure) > limit:
        return CheckResult(check, "failed", round(float(figure), 4), fault, limit)
    return CheckResult(check, "passed", round(float(figure), 4), "", limit, fault if unusual else "")


def worst(*results: CheckResult) -> CheckResult:
    """The first that failed. Or else the one closest to failing, with the first near miss of any."""
    near_miss = next((result.near_miss for result in results if result.near_miss), "")
    failure = next((result for result in results if result.failed), None)
    return failure or replace(max(results, key=lambda result: result.load), near_miss=near_miss)
