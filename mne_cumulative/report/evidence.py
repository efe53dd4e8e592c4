"""What is known about each feature space, in one shape for recordings and groups."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from ..arrivals import Arrivals
from ..decoding import DecodingResult
from ..decoding.results.curves import PermutationTest
from ..inputs import CUMULATIVE, counted
from ..stats import Latency
from ..study import GroupResult, NoSuchResult
from .words import listed, when

Reportable = DecodingResult | Mapping[str, DecodingResult] | GroupResult
Value = TypeVar("Value")
UNNAMED = "features"  # also what a study calls its only, unnamed space


@dataclass(frozen=True)
class Outcome:
    """A test of one kind of window against chance."""

    ranges: list[tuple[float, float]]  # of significant windows
    text: str  # the same in words; or "none", or "undecided (needs ...)"
    p: float  # the smallest, after correction

    @property
    def undecided(self) -> bool:
        """Whether only too few permutations or participants stand in the way."""
        return self.text.startswith("undecided")


@dataclass(frozen=True)
class Evidence:
    """All that the findings say about one feature space."""

    label: str  # its name
    result: DecodingResult  # of the recording, or of a group's first participant
    outcomes: dict[str, Outcome]  # by kind of curve; empty if untested
    failed: dict[str, str]  # by failed check, what is wrong and the remedy
    latencies: dict[str, Latency]
    arrivals: Arrivals | None
    whole: DecodingResult | None  # the recording, or the grand average
    group: GroupResult | None = None  # of two or more

    @property
    def kind(self) -> str | None:
        """The kind of curve on which the findings rest."""
        kinds = self.result.curve_kinds
        return CUMULATIVE.name if CUMULATIVE.name in kinds else next(iter(kinds), None)

    @property
    def found(self) -> bool:
        """Whether any window of that curve is significant."""
        return self.kind in self.outcomes and bool(self.outcomes[self.kind].ranges)

    @property
    def is_timed(self) -> bool:
        """Whether there is information that can be put down to the stimulus."""
        return self.found and not self.failed

    @property
    def results(self) -> list[DecodingResult]:
        """The recording's result, or each participant's."""
        return self.group.results_of(self.label) if self.group else [self.result]

    @property
    def mean_gain(self) -> np.ndarray:
        """That curve's gain over the baseline, in percent."""
        return np.mean([r[str(self.kind)].gain.mean(axis=0) for r in self.results], 0)

    @property
    def name(self) -> str:
        """What the curves are about, as in "meaning beyond length"."""
        return _beyond(self.label, confound_names(self.result))

    @property
    def tested(self) -> str:
        """What the tests are about: permuting within categories asks for more."""
        more = ["category"] * is_within_categories(self.result)
        return _beyond(self.label, [*more, *confound_names(self.result)])


@dataclass(frozen=True)
class Subject:
    """What a report is about."""

    spaces: list[Evidence]
    left_in: list[Evidence]  # the same with the confounds left in, then the confounds
    study: GroupResult | None  # of any size
    untested: str  # why nothing was tested, or empty

    @property
    def everything(self) -> list[Evidence]:
        """All spaces, from the plain question to the stricter one."""
        return [*self.left_in, *self.spaces]

    @property
    def first(self) -> DecodingResult:
        """A result whose settings stand for all."""
        return self.spaces[0].result

    @property
    def group(self) -> GroupResult | None:
        """The study, if it has more than one participant."""
        return self.spaces[0].group

    @property
    def groups(self) -> list[list[Evidence]]:
        """The sets of spaces that were analysed alike, and so can be compared."""
        return [each for each in (self.left_in, self.spaces) if each]

    @property
    def no_grand_average(self) -> str | None:
        """Why a study lacks the grand average that its reader may expect."""
        return (
            self.study.no_grand_average if self.study and not self.is_trials else None
        )

    @property
    def lost_concepts(self) -> list[str]:
        """The concepts of which someone has no trial left."""
        lost = (r.settings.get("excluded_concepts", ()) for r in self.spaces[0].results)
        return sorted({str(concept) for own in lost for concept in own})

    @property
    def is_trials(self) -> bool:
        """Whether a target was decoded from single trials, and not features."""
        return self.first.by_fold

    @property
    def items(self) -> str:
        """What is held out and permuted."""
        return "trials" if self.is_trials else "concepts"

    @property
    def scored(self) -> str:
        """What a recording has one score for, and so takes its errors over."""
        return "folds" if self.is_trials else "concepts"

    @property
    def is_paper(self) -> bool:
        """Whether the findings follow Ghazaryan et al. (2023)."""
        return bool(self.first.settings["paper"])


def attempt(compute: Callable[[], Value]) -> Value | None:
    """Return a result of a group, or None if its data or settings cannot give it."""
    try:
        return compute()
    except NoSuchResult:
        return None


def confound_names(result: DecodingResult) -> list[str]:
    """Name a result's confounds, or count them if they are many or have no names."""
    names = result.settings["confounds"]
    if len(names) > 4 or any(name.isdigit() for name in names):
        return [counted(len(names), "confound")]
    return list(names)


def is_within_categories(result: DecodingResult) -> bool:
    """Tell whether concepts were only ever swapped with others of their category."""
    return bool(result.settings["permuted"] == "within categories")


def _beyond(label: str, others: list[str]) -> str:
    name = f"the {UNNAMED}" if label == UNNAMED else label
    return f"{name} beyond {listed(others)}" if others else name


def weigh(
    result: Reportable, arrivals: Arrivals | Mapping[str, Arrivals] | None
) -> Subject:
    """Gather what can be said about a recording's results, or about a group's."""
    if isinstance(result, GroupResult):
        return _weigh_group(result)
    if isinstance(result, DecodingResult):
        result = {result.settings["name"] or UNNAMED: result}
    if isinstance(arrivals, Arrivals):
        if len(result) > 1:
            raise ValueError("With several results, arrivals must be a dict as well.")
        arrivals = dict.fromkeys(result, arrivals)
    if not result or not all(isinstance(r, DecodingResult) for r in result.values()):
        raise TypeError(
            "result must be a DecodingResult, a dict of them, or a GroupResult."
        )
    spaces = [
        _of_recording(str(name), each, (arrivals or {}).get(name))
        for name, each in result.items()
    ]
    most_tested = max(result.values(), key=lambda each: len(each.permutations))
    return Subject(spaces, [], None, _untested(most_tested, bool(arrivals)))


def _untested(result: DecodingResult, has_arrivals: bool) -> str:
    what = "Apart from the arrivals, nothing" if has_arrivals else "Nothing"
    text = f"{what} was tested against chance, as there were no permutations."
    return when(not len(result.permutations), text)


def _weigh_group(group: GroupResult) -> Subject:
    untested = _untested(group.first, bool(group.arrivals))
    try:
        group.test(group.models[0])
    except NoSuchResult as error:
        untested = f"The group's curves were not tested. {error}"

    def spaces(of: GroupResult | None) -> list[Evidence]:
        return [_of_study(of, model, not untested) for model in of.models] if of else []

    left_in = cast(GroupResult | None, group.confounds_left_in)
    return Subject(spaces(group), spaces(left_in), group, untested)


def _of_recording(
    label: str,
    result: DecodingResult,
    arrivals: Arrivals | None,
    no_gain: str | None = None,
) -> Evidence:
    outcomes, latencies = {}, {}
    if len(result.permutations):
        tests = {kind: result[kind].test for kind in result.curve_kinds}
        outcomes = _outcomes(result.significant_ranges(), tests)
        if CUMULATIVE.name in result:
            latencies["plateau"] = result.plateau(no_gain=no_gain)
    failed = result.failed_checks
    return Evidence(label, result, outcomes, failed, latencies, arrivals, result)


def _of_study(group: GroupResult, model: str, is_tested: bool) -> Evidence:
    first, whole = group.results_of(model)[0], group.grand_average.get(model)
    no_gain = group.no_gain if first.settings["paper"] else None
    arrivals = group.arrivals.get(model)
    if len(group.participants) == 1:
        return _of_recording(model, whole or first, arrivals, no_gain)
    evidence = Evidence(model, first, {}, {}, {}, arrivals, whole, group)
    if not (is_tested and first.curve_kinds):
        return evidence
    latencies = {}
    if not first.settings["paper"]:
        latencies = {
            str(name): Latency(row.time, row.low, row.high, reason=row.reason or None)
            for name, row in group.latencies().loc[model].iterrows()
        }
    elif whole and CUMULATIVE.name in whole:
        latencies["plateau"] = whole.plateau(no_gain=no_gain)
    return replace(
        evidence,
        outcomes=_group_outcomes(group, model),
        failed=group.failed_checks(model),
        latencies=latencies,
    )


def _group_outcomes(group: GroupResult, model: str) -> dict[str, Outcome]:
    if group.speaks_of_population:
        rows = group.population_ranges().loc[model]
        return {
            str(kind): Outcome(row["ranges"], row["text"], row["p_corrected"])
            for kind, row in rows.iterrows()
        }
    windows, _ = group.test(model)
    tests = {kind: windows[kind].test for kind in group.first.curve_kinds}
    return _outcomes(group.significant_ranges().loc[model], tests)


def _outcomes(
    ranges: pd.DataFrame, tests: Mapping[str, PermutationTest]
) -> dict[str, Outcome]:
    outcomes = {}
    for kind, test in tests.items():
        row = ranges.loc[f"{kind} beats chance"]
        smallest = float(test.pvalues_corrected.min())
        outcomes[kind] = Outcome(row["ranges"], row["text"], smallest)
    return outcomes
