"""The findings: a few plain sentences for each of the reader's questions."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ..inputs import GENERALIZING, counted
from ..stats import Latency
from .comparisons import compare_spaces
from .evidence import Evidence, Outcome, Subject, attempt, is_within_categories
from .paper import compare_plateaus
from .render import Passage
from .similarity import locate_similarity
from .trials import SCORES
from .words import capital, each, listed, ms, p_value, sentences, when


def answer_questions(subject: Subject) -> list[Passage]:
    """Return the questions that these results speak to, with their answers."""
    questions: dict[str, Callable[[Subject], Iterable[str]]] = {
        "A check failed": _failed_checks,
        "In short": _in_short,
        "Is there information?": _information,
        "From when?": _onsets,
        "Does it accumulate?": _arrivals,
        "When does decoding stop improving?": _plateaus,
        "Do decoders generalize over time?": _generalization,
        "Which feature space explains more?": compare_spaces,
        "Where are the brain's similarities like the features'?": locate_similarity,
        "What was left out?": _left_out,
    }
    answers = {q: list(filter(None, ask(subject))) for q, ask in questions.items()}
    return [Passage(question, texts) for question, texts in answers.items() if texts]


def _scope(subject: Subject) -> str:
    """Say of whom a significant test speaks."""
    if (group := subject.group) is None:
        return "in this recording"
    if group.speaks_of_population:
        return "in the population"
    return f"in at least some of these {len(group.participants)} participants"


def _failed_checks(subject: Subject) -> Iterator[str]:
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


def _in_short(subject: Subject) -> Iterator[str]:
    if subject.untested:
        yield subject.untested
        return
    verdicts: dict[str, list[str]] = {}
    for space in subject.everything:
        if space.outcomes:
            verdicts.setdefault(_verdict(space, subject), []).append(space.tested)
    for space in _sound(subject.spaces):
        if space.found and space.arrivals:
            verdicts.setdefault(
                _ARRIVED.get(space.arrivals.verdict, _UNKNOWN), []
            ).append(space.name)
    yield sentences(
        *(text.format(each("about", own)) for text, own in verdicts.items())
    )


_UNKNOWN = "There is too little to tell whether information {} accumulates."
_ARRIVED = {
    "accumulates": "Information {} accumulates: its dimensions arrive in turn.",
    "together": "The information {} that could be timed arrives together.",
}


def _verdict(space: Evidence, subject: Subject) -> str:
    """Return a sentence about the leading test, with a place for the spaces' names."""
    if space.found and space.failed:
        return "There seems to be information {}, but a check failed."
    if space.found:
        return f"{capital(_scope(subject))}, there is information {{}}."
    if space.outcomes[str(space.kind)].undecided:
        return "Whether there is information {} is undecided."
    if any(outcome.ranges for outcome in space.outcomes.values()):
        return f"Information {{}} is significant, but not in {space.kind} windows."
    return "No significant information {} was found."


def _sound(spaces: Iterable[Evidence]) -> list[Evidence]:
    return [space for space in spaces if not space.failed]


def _information(subject: Subject) -> Iterator[str]:
    for space in subject.everything:
        if space.outcomes:
            yield sentences(_tests(space), _prevalence(space), _gain(space))
    group = subject.group
    if subject.untested or not subject.first.curve_kinds:
        return
    if group and group.speaks_of_population:
        yield (
            f"These tests count both the participants and the {subject.items} as "
            "samples, so a significant window should hold for new ones of both."
        )
    elif group:
        yield (
            f"A significant window has information {_scope(subject)}. It says nothing "
            "about other people"
            + ("." if subject.is_paper else ": that takes five participants or more.")
        )
    if is_within_categories(subject.first):
        yield (
            "Concepts were permuted within their categories, so the tests ask for more "
            "than the category. Gains, plateaus and arrivals still include what the "
            "category explains, and anything that varies with it."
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
    return f"{kind} decoding beats chance in windows that end at {outcome.text} {p}."


def _prevalence(space: Evidence) -> str:
    if not (space.group and space.found) or space.failed:
        return ""
    if (table := attempt(space.group.prevalence)) is None:
        return ""
    count, total, share, low, high = table.loc[space.label]
    text = f"Tested alone, {count:.0f} of {total:.0f} participants show it"
    if not space.group.speaks_of_population:
        return f"{text}."
    return (
        f"{text}, so an effect that strong is estimated in {share:.0%} of the "
        f"population (95% interval {low:.0%} to {high:.0%})."
    )


def _gain(space: Evidence) -> str:
    if not space.found or space.failed:
        return ""
    gains = space.mean_gain
    if space.result.settings.get("target"):
        return _best_score(space)
    if gains.max() < 0.05:
        return (
            "The effect is too weak to predict from: the decoder's own score does not "
            "improve on its baseline by as much as 0.1%."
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


def _interval(latency: Latency) -> str:
    if np.isnan(latency.low):
        return ms(round(latency.time, 3))
    low, high = ms(latency.low).removesuffix(" ms"), ms(latency.high)
    return f"{ms(round(latency.time, 3))} (95% interval {low} to {high})"


def _onsets(subject: Subject) -> Iterator[str]:
    found = [space for space in _sound(subject.everything) if space.found]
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
                else f" The onset, at half of the peak z, is at {_interval(onset)}."
            )
        yield text
    if found:
        yield (
            "The first significant window depends on the amount of data: information "
            "may begin earlier."
        )


def _arrivals(subject: Subject) -> Iterator[str]:
    for space in _sound(subject.spaces):
        if space.arrivals:
            yield f"For {space.name}: {space.arrivals.summary}"


def _plateaus(subject: Subject) -> Iterator[str]:
    plateaus = [
        (space, space.latencies["plateau"])
        for space in _sound(subject.everything)
        if space.found and "plateau" in space.latencies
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
                "This measure of it, the paper's, moves with the end of the analysis.",
            ),
        )


def _generalization(subject: Subject) -> Iterator[str]:
    where = " in the grand average" if subject.group else ""
    for space in _sound(subject.spaces):
        result = space.whole
        if not (result and GENERALIZING.name in result and len(result.permutations)):
            continue
        if space.outcomes and not space.found:
            continue
        start, onset = f"For {space.tested}{where},", result.generalization_onset()
        if needed := result[GENERALIZING.name].test.permutations_needed():
            yield f"{start} that is undecided (needs at least {needed} permutations)."
        elif np.isnan(onset):
            yield f"{start} no steady generalization to the next window was found."
        else:
            yield f"{start} decoders generalize to the next window from {ms(onset)}."


def _left_out(subject: Subject) -> Iterator[str]:
    study, results = subject.study, subject.spaces[0].results
    trials = sum(
        len(result.settings.get(key, ()))
        for result in results
        for key in ("excluded_trials", "excluded_test_trials")
    )
    concepts = {c for r in results for c in r.settings.get("excluded_concepts", ())}
    if trials:
        yield sentences(
            f"We left out {counted(trials, 'trial')} for an amplitude of "
            f"over {subject.first.settings['reject']:g} times the median.",
            f"That left no trial of {listed(sorted(map(str, concepts)), 10)}"
            f"{' in some participants' if subject.group else ''}."
            if concepts
            else "",
        )
    if study and study.no_grand_average:
        yield f"There is no grand average. {study.no_grand_average}"
