"""The methods of decoding a class or a number from single trials."""

from collections import Counter

from ..decoding import DecodingResult
from ..inputs import GENERALIZING, counted
from .evidence import Subject
from .methods import describe_folds, describe_model, describe_preparation
from .words import listed, sentences, span, when

SCORES = {
    "roc_auc": "area under the ROC curve",
    "balanced_accuracy": "balanced accuracy",
    "correlation": "correlation of predicted and true values",
}


def describe_target(subject: Subject) -> str:
    """Say what was decoded, and how many trials each class has."""
    return sentences(
        *(_describe(space.results, space.label) for space in subject.spaces)
    )


def _describe(results: list[DecodingResult], name: str) -> str:
    if results[0].settings["classes"] is None:
        return f"The target was {name}, taken as a number."
    counts: Counter[object] = Counter()
    for settings in (result.settings for result in results):
        counts.update(
            dict(zip(settings["classes"], settings["class_counts"], strict=True))
        )
    classes = (f"{label} ({counted(n, 'trial')})" for label, n in counts.items())
    return (
        f"The target was {name}, with the classes {listed(classes, 12)}"
        f"{when(len(results) > 1, ', counted over all participants')}."
    )


def describe_decoder(subject: Subject) -> str:
    """Say how trials were split, what was fitted, and how it was scored."""
    settings, results = subject.first.settings, subject.spaces[0].results
    is_ridge, has_classes = (
        settings["alphas"] is not None,
        settings["classes"] is not None,
    )
    groups = ""
    if settings["groups"]:
        count = span((result.settings["n_groups"] for result in results), "group")
        groups = (
            f"Trials with the same {settings['groups']} ({count}) were never both "
            "trained and tested on."
        )
    size = settings.get("pseudo_trials") or 1
    return sentences(
        f"Trials were held out {describe_folds(settings['cv'])}.",
        groups,
        when(
            size > 1,
            f"About {size} trials of a class, from one fold, were averaged into each "
            "pseudo-trial.",
        ),
        *describe_preparation(subject),
        f"The held-out trials' target was predicted by {describe_model(subject.first)}"
        f"{when(is_ridge and has_classes, ', fitted to indicators of the classes')}.",
        f"The score was the {SCORES[settings['scoring']]}, averaged over folds.",
        when(
            settings["scoring"] == "roc_auc" and len(settings["classes"]) > 2,
            "It is the mean for each class against the rest.",
        ),
        when(
            subject.group or GENERALIZING.name in subject.first,
            "The gain is its excess over chance, in percent of "
            f"{'chance' if has_classes else 'a perfect correlation'}.",
        ),
    )
