"""The methods: what ran, as the results recorded it, and nothing that did not."""

import re
from collections.abc import Iterator

from ..decoding import DecodingResult
from ..features import describe_origin
from ..inputs import DEFAULT_WINDOWS, WINDOW_KINDS, counted
from .evidence import UNNAMED, Evidence, Subject, confound_names
from .words import listed, ms, sentences, span, when

_SOURCE_NAME = re.compile(r"\d+/\d+(/[xyz])?")  # as `inputs.source_names` gives
_SCORES = {
    "euclidean": "the Euclidean distance from the predicted to the true vector",
    "cosine": "the cosine distance from the predicted to the true vector",
    "correlation": "one minus the correlation of the predicted and the true vector",
    "rank": "the true vector's rank, by cosine distance, among those held out with it",
    "2-vs-2": "2-vs-2 accuracy, by cosine distance, among concepts held out together",
}
_FOLDS = {
    "leave-one-out": "Each concept was held out in turn",
    "leave-two-out": "Each pair of concepts was held out in turn",
    "leave-one-category-out": "Each category of concepts was held out in turn",
}


def describe_data(subject: Subject) -> str:
    """Say how trials became the data, and which were left out."""
    results, settings = subject.spaces[0].results, subject.first.settings
    noun = f"{when(settings['whitened'], 'whitened ')}channel"
    if all(_SOURCE_NAME.fullmatch(name) for name in subject.first.ch_names):
        noun = "source time course"
    channels = span((len(result.ch_names) for result in results), noun)
    resampled = settings.get("resample") or (subject.study and subject.study.resampled)
    who = f"each of {len(results)} participants" if subject.group else "one recording"
    count, noun = (
        ("n_trials", "trial") if subject.is_trials else ("n_concepts", "concept")
    )
    items = span((result.settings[count] for result in results), noun)
    return sentences(
        f"We analysed {channels} and {items} in {who}.",
        _describe_exclusions(subject),
        "" if subject.is_trials else _describe_averaging(results),
        f"The signal was {'resampled to' if resampled else 'averaged in'} bins of "
        f"{ms(settings['bin_width'])}, from {ms(settings['tmin'])} to "
        f"{ms(settings['tmax'])}.",
        _describe_windows(subject),
    )


def _describe_averaging(results: list[DecodingResult]) -> str:
    repeats = [count for result in results for count in result.n_trials]
    is_part = len(results[0].concepts) < results[0].settings["n_concepts"]
    concept = "tested concept" if is_part else "concept"
    if max(repeats) == 1:
        return f"There was one response to each {concept}."
    return f"The {span(repeats, 'trial')} of each {concept} were averaged."


def _describe_exclusions(subject: Subject) -> str:
    first, group = subject.first, subject.group
    if first.settings["reject"] is None:
        return ""
    rule = (
        f"a root mean square of over {first.settings['reject']:g} times the "
        "recording's median"
    )
    names = group.participants if group else ["the recording"]
    counts = {
        name: len(result.settings.get("excluded_trials", ()))
        for name, result in zip(names, subject.spaces[0].results, strict=True)
    }
    counts["the test recording"] = len(first.settings.get("excluded_test_trials", ()))
    if not (total := sum(counts.values())):
        return f"No trial had to be left out for {rule}."
    whose = [f"{count} from {name}" for name, count in counts.items() if count]
    where = "" if list(counts.values()) == [total, 0] else f" ({listed(whose, 10)})"
    lost = subject.lost_concepts
    return sentences(
        f"We left out {counted(total, 'trial')} with {rule}{where}.",
        when(
            lost,
            f"A concept with no trial left was dropped ({listed(lost, 10)}).",
        ),
    )


def _describe_windows(subject: Subject) -> str:
    first = subject.first
    width = round(first.settings["window_width"] / first.settings["bin_width"])
    kinds = [
        f"{kind} windows ({WINDOW_KINDS[kind].description})".replace(
            "latest bin", f"latest {width} bins" if width > 1 else "latest bin"
        )
        for kind in first
    ]
    return f"We decoded from {listed(kinds)}. A window's time is its end."


def describe_features(subject: Subject) -> str:
    """Name each feature space, where it came from and how it was scaled."""
    names: dict[str, list[str]] = {}
    for space in subject.spaces:
        names.setdefault(_describe_scaling(space.result), []).append(space.label)
    spaces = "; ".join(map(_describe_space, subject.spaces))
    noun = "space was" if len(subject.spaces) == 1 else "spaces were"
    return sentences(
        f"The feature {noun} {spaces}.",
        *(
            f"The features{when(len(names) > 1, f' of {listed(own)}')} were {how}."
            for how, own in names.items()
        ),
    )


def _describe_space(space: Evidence) -> str:
    settings = space.result.settings
    details = counted(settings["n_features"], "dimension")
    if origin := describe_origin(settings.get("origin") or {}):
        details += f" from {origin}"
    return (
        f"{space.label} ({details})" if space.label != UNNAMED else f"one of {details}"
    )


def _describe_scaling(result: DecodingResult) -> str:
    is_scaled = result.settings.get("standardize") is False
    text = "centred, with their scale kept," if is_scaled else "z-scored"
    if (count := result.settings["n_components"]) == "all":
        text += " and rotated to their principal components"
    elif count:
        text += f" and reduced to {counted(count, 'principal component')}"
    return f"{text} using the training concepts only"


def describe_decoder(subject: Subject) -> str:
    """Say what was fitted, on what, and how it was scored."""
    settings = subject.first.settings
    default = (
        f"{settings['scoring']} retrieval, by cosine distance, among those held out"
    )
    folds = _FOLDS.get(
        settings["cv"], f"Concepts were held out {describe_folds(settings['cv'])}"
    )
    if len(subject.first.folds) == 1:
        folds = f"A fixed test set of {counted(len(subject.first.concepts), 'concept')}"
        folds += " was held out"
    return sentences(
        f"{folds}{when(settings['transfer'], ', and tested in a second recording')}.",
        *describe_preparation(subject),
        "The features of held-out concepts were predicted by "
        f"{describe_model(subject.first)}.",
        f"The score was {_SCORES.get(settings['scoring'], default)}.",
        "The baseline is the score for predicting the training concepts' mean, and the "
        "gain is the improvement on it, in percent of the baseline.",
    )


def describe_folds(name: str) -> str:
    """Write "in 5 random folds", or "by" a splitter."""
    return f"{'in' if name[0].isdigit() else 'by'} {name}"


def describe_preparation(subject: Subject) -> Iterator[str]:
    """Say how a fold's data were cleared of confounds, and scaled or denoised."""
    training = f"the training {subject.items}"
    if names := confound_names(subject.first):
        yield (
            f"The linear effect of {listed(names)} was removed from the brain data"
            f"{when(not subject.is_trials, ' and the features')}, by a regression "
            f"fitted on {training}."
        )
    if not subject.first.settings["denoise"]:
        yield f"Each channel in each bin was z-scored on {training}."
        return
    results = subject.spaces[0].results
    has_repeats = any(result.settings.get("filtered") for result in results)
    yield sentences(
        "To reduce noise, the channels went through a spatial filter that favours what "
        "repeats over a concept's trials, fitted on the training concepts."
        if has_repeats
        else f"Each channel was given one scale over all bins, on {training}.",
        "The weights of neighbouring bins were correlated, to a degree chosen together "
        "with the penalty.",
    )


def describe_model(result: DecodingResult) -> str:
    """Name the estimator, and say how its penalty was chosen."""
    if (alphas := result.settings["alphas"]) is None:
        return str(result.settings["estimator"])
    if len(alphas) == 1:
        return f"ridge regression with a penalty of {alphas[0]:g}"
    penalty = "one penalty"
    if result.settings["alpha_per_target"]:
        penalty = "a penalty for each dimension"
    return (
        f"ridge regression, with {penalty} chosen by leave-one-out error "
        f"in the training data from {len(alphas)} values ({min(alphas):g} to "
        f"{max(alphas):g})"
    )


def describe_software(result: DecodingResult) -> str:
    """Name the method's source, and the versions that computed a result."""
    versions = listed(f"{n} {v}" for n, v in result.settings["versions"].items())
    return (
        "Cumulative decoding follows Ghazaryan et al. (2023), Communications Biology, "
        f"doi:10.1038/s42003-023-05611-6. The software was {versions}."
    )


def fits_the_diagram(result: DecodingResult) -> bool:
    """Tell whether `plot_method` shows what was done, down to its windows and folds."""
    settings = result.settings
    shown = dict(cv="leave-one-out", tmin=0, bin_width=0.02, window_width=0.02)
    is_alike = all(settings[name] == value for name, value in shown.items())
    return (
        is_alike and result.scoring.is_distance and set(DEFAULT_WINDOWS) <= set(result)
    )
