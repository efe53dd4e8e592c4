"""When? Onsets, arrivals, plateaus and generalization, where no check failed."""

from collections.abc import Iterator

import numpy as np

from ..inputs import GENERALIZING, SLIDING, counted
from ..stats import Latency
from .evidence import Subject, is_within_categories
from .paper import compare_plateaus
from .words import ms, sentences, when

_WITH_CATEGORY = (
    "Permuting within categories has no effect on this answer, so it may reflect the "
    "categories, or drift between their blocks."
)


def _interval(latency: Latency) -> str:
    if np.isnan(latency.low):
        return ms(round(latency.time, 3))
    low, high = ms(latency.low).removesuffix(" ms"), ms(latency.high)
    return f"{ms(round(latency.time, 3))} (95% interval {low} to {high})"


def report_onsets(subject: Subject) -> Iterator[str]:
    """Give the first significant window and, for a group, the onset."""
    found = [space for space in subject.everything if space.is_timed]
    for space in found:
        start = space.outcomes[str(space.kind)].ranges[0][0]
        text = (
            f"For {space.tested}, the first significant {space.kind} window ends at "
            f"{ms(start)}."
        )
        if onset := space.latencies.get("onset"):
            text += (
                f" No onset can be estimated, as {onset.reason}."
                if onset.reason
                else f" The onset, when the z of sliding windows reaches half its "
                f"peak, is {_interval(onset)}."
            )
            sliding = space.outcomes.get(SLIDING.name)
            if sliding and not sliding.ranges and not onset.reason:
                text += " No sliding window is significant, so that is a rough guide."
        yield text
    if found:
        stimuli = "stimuli" if subject.is_trials else "concepts"
        yield sentences(
            "The first significant window depends on the amount of data, so "
            "information may begin earlier.",
            when(
                any("onset" in space.latencies for space in found),
                f"The intervals are over participants, for these {stimuli}.",
            ),
        )


def report_arrivals(subject: Subject) -> Iterator[str]:
    """Say whether information accumulates; nothing else in a report may."""
    has_times = has_information = False
    for space in subject.spaces:
        if space.arrivals and space.failed:
            yield f"For {space.name}, that is not reported, because a check failed."
        elif space.arrivals:
            has_times |= space.arrivals.n_dimensions > 0
            has_information |= (found := space.arrivals.verdict != "no information")
            yield sentences(
                f"For {space.name}: {space.arrivals.summary}",
                when(
                    found and space.outcomes and not space.found,
                    "The test of the windows does not confirm this information.",
                ),
            )
    yield sentences(
        when(has_times and subject.group, "These times hold for these participants."),
        when(has_information and is_within_categories(subject.first), _WITH_CATEGORY),
    )


def report_plateaus(subject: Subject) -> Iterator[str]:
    """Give the plateaus, and say what they cannot show."""
    plateaus = [
        (space, space.latencies["plateau"])
        for space in subject.everything
        if space.is_timed and "plateau" in space.latencies
    ]
    measure = "the plateau of the mean curve"
    if subject.is_paper:
        where = " in the grand average" if subject.group else ""
        measure = f"the mean of the concepts' plateaus{where}"
    for space, plateau in plateaus:
        if plateau.reason:
            yield f"For {space.name}, there is no plateau: {plateau.reason}."
            continue
        missing = counted(plateau.n_missing, "concept")
        yield sentences(
            f"For {space.name}, {measure} is at {_interval(plateau)}.",
            when(plateau.n_missing, f"That leaves out {missing} without any gain."),
        )
    yield from (of_participants := list(compare_plateaus(subject)))
    if of_participants or any(not plateau.reason for _, plateau in plateaus):
        yield sentences(
            "A plateau is where a longer window stops helping the decoder. It does not "
            "tell whether new information was still arriving.",
            when(
                subject.is_paper,
                "This measure, the paper's, moves with the end of the analysis. Its "
                "interval takes the concepts as independent.",
            ),
            when(is_within_categories(subject.first), _WITH_CATEGORY),
        )


def report_generalization(subject: Subject) -> Iterator[str]:
    """Say from when a window's decoder also works in the next one."""
    where = " in the grand average" if subject.group else ""
    for space in subject.spaces:
        result = space.whole
        if not (result and GENERALIZING.name in result and len(result.permutations)):
            continue
        if space.failed or (space.outcomes and not space.found):
            continue
        start, onset = f"For {space.tested}{where},", result.generalization_onset()
        if needed := result[GENERALIZING.name].test.permutations_needed():
            yield f"{start} that is undecided (needs at least {needed} permutations)."
        elif np.isnan(onset):
            yield f"{start} no steady generalization to the next window was found."
        else:
            yield f"{start} decoders generalize to the next window from {ms(onset)}."
