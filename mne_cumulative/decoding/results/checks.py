"""Two checks of whether decoding can be put down to the stimulus."""

from collections.abc import Mapping

from .curves import InformationTest

BEFORE_STIMULUS = "before stimulus"
TRIAL_ORDER = "trial order"
# A failed check overrules the findings, so it must seldom fail by chance.
CHECK_LEVEL = 0.01

_BEFORE = (
    "There is information about the {what} before the stimulus (p = {p:.2g}), so "
    "something other than the stimulus carries it, such as slow drift, the "
    "preceding trial, or a filter that spreads responses back in time. Correct the "
    "baseline, use a causal high-pass filter, and check the event times."
)
_ORDER = (
    "{rows} sit close together in the recording (p = {p:.2g}), so slow "
    "drift or the preceding trials could pass for information about the stimulus. "
    "Present {remedy}. This assumes that the trials are in their order of recording."
)
_OF_CONCEPTS = dict(
    what="features",
    rows="Similar concepts",
    remedy="concepts in random order or, if they came in blocks, give the blocks as "
    'categories and use permute="within-categories" (--categories COLUMN --permute '
    "within-categories)",
)
_OF_TRIALS = dict(
    what="target",
    rows="Trials with similar targets",
    remedy="them in random order or, if they came in blocks, give the blocks as groups",
)


def describe_failures(
    checks: Mapping[str, InformationTest], of_trials: bool = False
) -> dict[str, str]:
    """Say, for each check that fails, what is wrong and what to do about it."""
    texts = {BEFORE_STIMULUS: _BEFORE, TRIAL_ORDER: _ORDER}
    words = _OF_TRIALS if of_trials else _OF_CONCEPTS
    return {
        name: texts[name].format(p=test.pvalues.item(), **words)
        for name, test in checks.items()
        if test.pvalues.item() <= CHECK_LEVEL
    }
