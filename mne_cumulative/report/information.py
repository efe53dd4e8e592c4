"""Is there information? The checks, the verdict, and the tests behind it."""

from collections.abc import Iterator

import numpy as np

from .evidence import Evidence, Outcome, Subject, attempt, is_within_categories
from .trials import SCORES
from .words import capital, each, ms, p_value, sentences, when

_LEAST_GAIN = 0.1  # percent; a smaller one is not worth quoting
_UNKNOWN = "There is too little to tell whether information {} accumulates."
_ARRIVED = {
    "accumulates": "Information {} accumulates: its dimensions arrive in turn.",
    "together": "The dimensions of information {} that could be timed arrive together.",
}


def report_failed_checks(subject: Subject) -> Iterator[str]:
    """Say which checks failed, what that means, and the remedy."""
    failing = [space for space in subject.everything if space.failed]
    for check in dict.fromkeys(name for space in failing for name in space.failed):
        own = [space for space in failing if check in space.failed]
        yield (
            f'The check "{check}" failed {each("for", (s.name for s in own))}. '
            f"{when(len(own) > 1, f'For {own[0].name}: ')}{own[0].failed[check]}"
        )
    if failing:
        whose = each("for", (space.name for space in failing))
        yield (
            f"Until that is mended, what is found {whose} cannot be put down to the "
            "stimulus, so no latency is given for it."
        )


def sum_up(subject: Subject) -> Iterator[str]:
    """Say in a few sentences whether there is information, and if it accumulates."""
    verdicts: dict[str, list[str]] = {}
    for space in subject.everything:
        if space.outcomes:
            verdicts.setdefault(_verdict(space, subject), []).append(space.tested)
    for space in subject.spaces:
        # The arrivals know no categories, so they would answer another question.
        if space.is_timed and space.arrivals and not is_within_categories(space.result):
            text = _ARRIVED.get(space.arrivals.verdict, _UNKNOWN)
            verdicts.setdefault(text, []).append(space.name)
    filled = (text.format(each("about", names)) for text, names in verdicts.items())
    yield sentences(subject.untested, *filled)


def _verdict(space: Evidence, subject: Subject) -> str:
    """Return a sentence about the leading test, with a place for the spaces' names."""
    anywhere = any(outcome.ranges for outcome in space.outcomes.values())
    if anywhere and space.failed:
        return "There seems to be information {}, but a check failed."
    if space.found:
        return f"{capital(_scope(subject))}, there is information {{}}."
    if space.outcomes[str(space.kind)].undecided:
        return "Whether there is information {} is undecided."
    if anywhere:
        return f"Information {{}} is significant, but not in {space.kind} windows."
    return "No significant information {} was found."


def _scope(subject: Subject) -> str:
    """Say of whom a significant test speaks."""
    if (group := subject.group) is None:
        return "in this recording"
    if group.speaks_of_population:
        return "in the population"
    return f"in at least some of these {len(group.participants)} participants"


def report_information(subject: Subject) -> Iterator[str]:
    """Give each space's significant windows, how common the effect is, and its size."""
    tested = [space for space in subject.everything if space.outcomes]
    for space in tested:
        size = _best_score if space.result.by_fold else _best_gain
        details = [_prevalence(space), size(space)] if space.is_timed else []
        yield sentences(_tests(space), *details)
    if tested:
        yield sentences(
            when(any(space.is_timed for space in tested), _reach(subject)),
            when(
                not all(s.found or s.outcomes[str(s.kind)].undecided for s in tested),
                "Finding no information does not show that there is none: a weak "
                "effect can be missed.",
            ),
            when(
                is_within_categories(subject.first),
                "Concepts were permuted within their categories, so the tests ask for "
                "more than the category. That does not take it out of the gains.",
            ),
        )


def _reach(subject: Subject) -> str:
    if (group := subject.group) is None:
        return ""
    if group.speaks_of_population:
        if subject.is_trials:
            return "These tests count the participants as a sample of the population."
        return (
            "These tests count both the participants and the concepts as samples, so "
            "a significant window should hold for new ones of both."
        )
    return (
        f"A significant window has information {_scope(subject)}. It says nothing "
        f"about others{when(not subject.is_paper, ': that takes five participants')}."
    )


def _tests(space: Evidence) -> str:
    kinds = sorted(space.outcomes, key=lambda kind: kind != space.kind)
    first, *others = (_test(k, space.outcomes[k], not space.failed) for k in kinds)
    return sentences(f"For {space.tested}, {first}", *map(capital, others))


def _test(kind: str, outcome: Outcome, is_sound: bool) -> str:
    p = f"(smallest corrected {p_value(outcome.p)})"
    if outcome.undecided:
        return f"the test of {kind} windows is {outcome.text}."
    if not outcome.ranges:
        return f"no {kind} window is significant {p}."
    if not is_sound:
        return f"some {kind} windows are significant {p}."
    return f"there is information in {kind} windows that end at {outcome.text} {p}."


def _prevalence(space: Evidence) -> str:
    if space.group is None or (table := attempt(space.group.prevalence)) is None:
        return ""
    count, total, share, low, high = table.loc[space.label]
    estimate = (
        f" (estimated prevalence in the population {share:.0%}, 95% interval {low:.0%} "
        f"to {high:.0%})"
    )
    return (
        f"Tested one by one, {count:.0f} of {total:.0f} participants "
        f"{'has' if count == 1 else 'have'} a significant {space.kind} window"
        f"{when(space.group.speaks_of_population, estimate)}."
    )


def _best_gain(space: Evidence) -> str:
    gains = space.mean_gain
    if gains.max() < _LEAST_GAIN:
        return (
            "The effect is too weak to predict from: in no window does the decoder "
            f"gain {_LEAST_GAIN}% over the baseline{when(space.group, ', on average')}."
        )
    whose = "The participants' mean gain" if space.group else "The decoder's gain"
    return (
        f"{whose} over the baseline peaks at {gains.max():.1f}%, at "
        f"{ms(space.result.times[gains.argmax()])}."
    )


def _best_score(space: Evidence) -> str:
    scores = np.mean([result[str(space.kind)].mean for result in space.results], axis=0)
    chance = np.mean([result.baseline.mean() for result in space.results])
    return (
        f"The {when(space.group, 'mean ')}{SCORES[space.result.settings['scoring']]} "
        f"peaks at {scores.max():z.3f}, at {ms(space.result.times[scores.argmax()])}; "
        f"chance is {chance:z.3g}."
    )
