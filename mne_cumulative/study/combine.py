"""A group result from participants who were decoded one by one."""

import os
from collections.abc import Mapping
from typing import TypeAlias

from .._files import PathLike
from ..decoding import DecodingResult, read_decoding
from ..inputs import same_times
from .group import GroupResult
from .loading import ByParticipant, name_participants

Given: TypeAlias = DecodingResult | PathLike | Mapping[str, DecodingResult | PathLike]

# Every other recorded setting must agree, including any that is added later.
_OF_THE_PARTICIPANT = {
    *("n_concepts", "excluded_trials", "excluded_concepts", "excluded_test_trials"),
    *("n_trials", "n_groups", "class_counts", "pvalues"),
    *("filtered", "holds_out_groups"),
    *("seed", "concept_pool", "versions", "name", "keep_predictions"),
    *("tmin", "tmax", "permuted"),  # compared as "times" and "permute"
}
_OF_THE_SPACE = {"n_features", "n_components", "standardize", "origin"}
_OF_THE_SPACE |= {"target", "classes"}


def combine_results(
    participants: ByParticipant[Given],
    grand_average: Given | None = None,
    *,
    no_gain: str = "nan",
) -> GroupResult:
    """Make a group result from results of :func:`decode`, or their files.

    Parameters
    ----------
    participants : dict | list
        For each participant, a result or its file's name, or a dict of those by
        feature space. All must have been decoded with the same settings.
    grand_average : DecodingResult | path-like | dict | None
        The same for the grand average. It cannot be made from the participants'
        results, which hold no brain data.
    no_gain : "nan" | "first"
        See :func:`find_plateau`.

    Returns
    -------
    group : GroupResult
        The results, with methods for the group's tests, tables and figures.

    Examples
    --------
    >>> group = combine_results(["sub-01.h5", "sub-02.h5"])  # doctest: +SKIP
    """
    groups = {name: _read(one) for name, one in name_participants(participants).items()}
    grand = {} if grand_average is None else _read(grand_average)
    first = next(iter(groups.values()))
    reference = next(iter(first.values()))
    for name, results in [*groups.items(), ("grand average", grand)]:
        if results and set(results) != set(first):
            raise ValueError(
                f"The results of {name!r} and the first differ in: feature spaces."
            )
        found = set()
        for model, result in results.items():
            found |= _differences(result, first[model])
            found |= _differences(result, reference) - _OF_THE_SPACE
        if found := found - ({"windows"} if results is grand else set()):
            raise ValueError(
                f"The results of {name!r} and the first differ in: "
                f"{', '.join(sorted(found))}. Decode all with the same settings."
            )
    reason = None if grand else "None was given to combine_results."
    resampled = reference.settings.get("resample", False)
    return GroupResult(groups, grand, no_gain, resampled, no_grand_average=reason)


def _read(given: Given) -> dict[str, DecodingResult]:
    if isinstance(given, DecodingResult) or not isinstance(given, Mapping) or not given:
        result = _result(given)
        return {result.settings["target"] if result.by_fold else "features": result}
    return {str(model): _result(one) for model, one in given.items()}


def _result(given: object) -> DecodingResult:
    if isinstance(given, str | os.PathLike):
        return read_decoding(given)
    if not isinstance(given, DecodingResult):
        raise TypeError(
            "Give results of decode or their files; run_study takes Epochs."
        )
    return given


def _differences(one: DecodingResult, other: DecodingResult) -> set[str]:
    ours, theirs = _comparable(one), _comparable(other)
    found = {key for key in ours.keys() & theirs.keys() if ours[key] != theirs[key]}
    if not any(result.settings.get("excluded_trials") for result in (one, other)):
        found.discard("reject")  # it did nothing
    if one.by_fold:
        found.discard("refit")  # it follows from each participant's design
    return found if same_times(one.times, other.times) else found | {"times"}


def _comparable(result: DecodingResult) -> dict[str, object]:
    settings = result.settings
    return {key: settings[key] for key in settings.keys() - _OF_THE_PARTICIPANT} | dict(
        windows=set(result),
        permute=settings["permuted"] == "within categories",
        # The ridge is told by its alphas, however they were spelt.
        estimator=settings["alphas"] is None and settings["estimator"],
    )
