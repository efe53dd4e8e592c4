"""Two checks of whether decoding can be put down to the stimulus."""

from collections.abc import Mapping

from .curves import InformationTest

BEFORE_STIMULUS = "before stimulus"
TRIAL_ORDER = "trial order"
# A failed check overrules the findings, so it must seldom fail by chance.
CHECK_LEVEL = 0.01

_FAILURES = {
    BEFORE_STIMULUS: (
        "There is information about the features before the stimulus (p = {p:.2g}), so "
        "something other than the stimulus carries it, such as slow drift, the "
        "preceding trial, or a filter that spreads responses back in time. Correct the "
        "baseline, use a causal high-pass filter, and check the event times."
    ),
    TRIAL_ORDER: (
        "Similar concepts sit close together in the recording (p = {p:.2g}), so slow "
        "drift or the preceding trials could pass for information about the stimulus. "
        "Present concepts in random order or, if they came in blocks, give the blocks "
        'as categories and use permute="within-categories". This assumes that the '
        "trials are in their order of recording."
    ),
}


def describe_failures(checks: Mapping[str, InformationTest]) -> dict[str, str]:
    """Say, for each check that fails, what is wrong and what to do about it."""
    return {
        name: _FAILURES[name].format(p=test.pvalues.item())
        for name, test in checks.items()
        if test.pvalues.item() <= CHECK_LEVEL
    }
