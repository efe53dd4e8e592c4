"""The statistical methods: the tests, checks and latencies that a report gives."""

from collections.abc import Iterator

import numpy as np

from ..decoding import DecodingResult
from ..decoding.results.checks import BEFORE_STIMULUS, CHECK_LEVEL, TRIAL_ORDER
from ..inputs import CUMULATIVE, GENERALIZING, SLIDING, counted
from ..study import GroupResult
from .evidence import Subject, attempt
from .words import LEVEL, listed, sentences, when

CHECKS = {
    BEFORE_STIMULUS: "information just before the stimulus (200 ms at most)",
    TRIAL_ORDER: "a trial order that puts similar stimuli close together",
}
_CORRECTIONS = {
    "fdr": "the false discovery rate (Benjamini-Hochberg)",
    "max": "the maximum statistic",
    "cluster": "cluster mass",
}
_INFORMATION = (
    "an information test: the covariance of held-out ridge predictions with "
    "their targets, at the best of four fixed penalties, as a z-score among its "
    "permuted values"
)
_REFIT = (
    "the refit test: the mean score, against that of the decoder refitted under each "
    "permutation"
)


def uses_information_test(result: DecodingResult, kind: str) -> bool:
    """Tell whether a kind's findings rest on that test, or else on the refit test."""
    window = result[kind]
    return window.information is not None and not (
        window.test is window and len(window.null)
    )


def describe_tests(subject: Subject) -> str:
    """Describe the tests of one recording, on which a group's also build."""
    first, settings = subject.first, subject.first.settings
    if not len(first.permutations):
        return "The decoding scores were not tested against chance."
    kind = subject.spaces[0].kind or GENERALIZING.name
    is_information = uses_information_test(first, kind)
    group = subject.group
    return sentences(
        f"The {'target was' if subject.is_trials else 'features were'} permuted "
        f"{counted(len(first.permutations), 'time')}, {settings['permuted']} (seed "
        f"{settings['seed']}).",
        f"Each window was tested by {_INFORMATION if is_information else _REFIT}.",
        when(is_information, _describe_information_test(subject)),
        when(
            not (group and group.speaks_of_population),
            "P-values were corrected over the windows of each curve by "
            f"{_CORRECTIONS[settings['correction']]}, at {LEVEL}.",
        ),
        _describe_contrasts(subject),
        _describe_checks(subject),
    )


def _describe_information_test(subject: Subject) -> str:
    """Say where that test departs from the decoder."""
    settings = subject.first.settings
    item = subject.items.removesuffix("s")
    return sentences(
        when(
            len(subject.first.folds) > 1
            and settings["cv"] != "leave-one-out"
            and not settings.get("holds_out_groups"),
            f"That test holds out one {item} at a time, whatever the decoder's folds.",
        ),
        when(
            subject.is_trials and "between" in settings["permuted"],
            "For it, trials were averaged in each group that has one value of the "
            "target, and groups were held out whole.",
        ),
        when(
            settings["denoise"],
            "Its data were scaled or filtered as the decoder's, but once for all "
            f"{subject.items} and without sight of the targets.",
        ),
        when(
            settings["confounds"],
            "Before the test, brain data and targets were projected on an orthonormal "
            "basis of what the confounds leave (Winkler et al., 2020).",
        ),
        when(
            settings["confounds"]
            and settings.get("holds_out_groups")
            and not subject.is_trials,
            "The means of the held-out categories were removed with them.",
        ),
    )


def _describe_contrasts(subject: Subject) -> str:
    controls = [k for k, test in subject.first.contrasts.items() if len(test.null)]
    if not controls or (subject.group and subject.group.speaks_of_population):
        return ""
    return (
        f"Cumulative windows were compared with {listed(controls)} ones by the paired "
        f"t over {subject.scored}, against its values with the decoder refitted under "
        "each permutation."
    )


def _describe_checks(subject: Subject) -> str:
    names = dict.fromkeys(n for r in subject.spaces[0].results for n in r.checks)
    if not names:
        return ""
    return (
        f"With the same permutations we checked, at p ≤ {CHECK_LEVEL}, for "
        f"{', and for '.join(CHECKS[name] for name in names)}."
    )


def describe_group(subject: Subject) -> str:
    """Describe how the participants were combined."""
    if (group := subject.group) is None:
        return ""
    return sentences(
        *([] if subject.untested else _describe_group_tests(group, subject)),
        _describe_grand_average(subject.spaces[0].whole),
        when(
            subject.no_grand_average,
            f"There was no grand average. {subject.no_grand_average}",
        ),
        when(
            subject.left_in,
            "The participants were also decoded with the confounds left in, and with "
            "the confounds themselves as features.",
        ),
    )


def _describe_grand_average(result: DecodingResult | None) -> str:
    if result is None:
        return ""
    return (
        "The grand average of the participants' data, with "
        f"{counted(result.settings['n_concepts'], 'concept')} and "
        f"{counted(len(result.ch_names), 'channel')}, was decoded as well."
    )


def _describe_group_tests(group: GroupResult, subject: Subject) -> Iterator[str]:
    if not group.first.curve_kinds:
        return
    shared = when(not subject.is_trials, ", which were the same for everyone")
    if group.speaks_of_population:
        yield (
            "For the population test, the participants' mean z had to stand out both "
            "among sign flips of the participants and among the permutations of the "
            f"{subject.items}{shared}. Each was corrected over the "
            "windows of a curve by the maximum statistic, and the larger p-value was "
            f"judged at {LEVEL}."
        )
    else:
        yield (
            "For the group test, the participants' mean statistic was compared with "
            f"its values under the permutations{shared}."
        )
    if any(space.is_timed for space in subject.everything):
        yield (
            f"A participant counted as showing an effect if any {group.main_kind} "
            "window was significant, corrected by the maximum statistic."
        )
        if group.speaks_of_population:
            yield "The count gave the Bayesian prevalence (Ince et al., 2021)."
    if any(attempt(g.compare_gains) is not None for g in _groups(subject)):
        yield (
            f"Feature spaces were compared by paired t tests of the {group.main_kind} "
            "gain, averaged over windows, with the variance over both participants and "
            "concepts, and Bonferroni's correction."
        )


def _groups(subject: Subject) -> list[GroupResult]:
    return [spaces[0].group for spaces in subject.groups if spaces[0].group]


def describe_timing(subject: Subject) -> str:
    """Describe the latencies and the arrivals, if there was anything to time."""
    timed = [s for s in subject.everything if s.is_timed]
    measures = {name for space in timed for name in space.latencies}
    has_intervals = any(np.isfinite(t.low) for s in timed for t in s.latencies.values())
    kind = SLIDING.name if SLIDING.name in subject.first else subject.spaces[0].kind
    units = "participants" if subject.group and not subject.is_paper else subject.scored
    return sentences(
        when(
            "onset" in measures,
            f"The onset is the first {kind} window in which the participants' mean z "
            "reaches half its peak.",
        ),
        when("plateau" in measures, _describe_plateau(subject)),
        when(
            has_intervals,
            f"The 95% intervals of latencies are from a bootstrap over {units}.",
        ),
        _describe_generalization(subject),
        _describe_arrivals(subject),
    )


def _describe_plateau(subject: Subject) -> str:
    if not subject.is_paper:
        return (
            f"The plateau is the first {CUMULATIVE.name} window, from the first "
            "significant one on, in which the mean curve has made 95% of its largest "
            "improvement on the first window."
        )
    skips = subject.study is not None and subject.study.no_gain == "nan"
    return (
        f"A concept's plateau is the first {CUMULATIVE.name} window with 95% of its "
        "largest improvement on the first window. Concepts that never improve were "
        + ("left out." if skips else "given the first window.")
    )


def _describe_generalization(subject: Subject) -> str:
    whole = subject.spaces[0].whole
    if not (whole and GENERALIZING.name in whole and len(whole.permutations)):
        return ""
    is_information = uses_information_test(whole, GENERALIZING.name)
    return (
        f"{'In the grand average, each' if subject.group else 'Each'} sliding window's "
        "decoder was tested on every other window, by "
        f"{'the information test' if is_information else 'refits'} under the "
        "permutations, corrected over all cells by "
        f"{_CORRECTIONS[whole.settings['correction']]}. Generalization starts where "
        "three successive pairs of neighbouring windows are significant both ways."
    )


def _describe_arrivals(subject: Subject) -> str:
    if not any(space.arrivals and not space.failed for space in subject.spaces):
        return ""
    return (
        "To tell whether information accumulates, we searched the features for "
        "dimensions that the noise-filtered brain data carry, and measured each one's "
        "energy over time on held-out concepts. A dimension arrives when its energy "
        "first reaches half its peak, and information accumulates if one was reliably "
        "present before another had arrived. The intervals are over concepts. This "
        "method is mne-cumulative's own, and has not been peer reviewed."
    )
