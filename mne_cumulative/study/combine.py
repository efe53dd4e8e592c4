"""A group result from participants who were decoded one by one."""

import os
from typing import Any

from ..decoding import DecodingResult, read_decoding
from ..inputs import same_times
from .group import GroupResult
from .participants import name_participants


def combine_results(
    participants: Any, grand_average: Any = None, *, no_gain: str = "nan"
) -> GroupResult:
    """Make a group result from results of :func:`decode`, or their files.

    Parameters
    ----------
    participants : dict | list
        For each participant, a result or its file's name, or a dict of those by
        feature space.
    grand_average : DecodingResult | path-like | dict | None
        The same for the grand average. It cannot be made from the participants'
        results, which hold no brain data.
    no_gain : "nan" | "first"
        See :func:`find_plateau`.

    Returns
    -------
    group : GroupResult
        The results, with methods for the group's tests, tables and figures.
    """

    def read(given: Any) -> dict[str, DecodingResult]:
        by_model = given if isinstance(given, dict) else {"features": given}
        results = {
            str(model): read_decoding(r) if isinstance(r, str | os.PathLike) else r
            for model, r in by_model.items()
        }
        if not results or not all(
            isinstance(r, DecodingResult) for r in results.values()
        ):
            raise TypeError(
                "Give results of decode or their files; run_study takes Epochs."
            )
        return results

    groups = {
        name: read(given) for name, given in name_participants(participants).items()
    }
    grand = {} if grand_average is None else read(grand_average)
    first = next(iter(groups.values()))
    reference = next(iter(first.values()))
    for name, results in [*groups.items(), ("grand average", grand)]:
        found = {"feature spaces"} if results and set(results) != set(first) else set()
        for model, result in results.items():
            found |= _differences(result, reference)
            if (
                result.settings["n_features"]
                != first.get(model, result).settings["n_features"]
            ):
                found.add("the number of features")
        if results is grand:
            found.discard("windows")
        if found:
            raise ValueError(
                f"The results of {name!r} and the first differ in: "
                f"{', '.join(sorted(found))}."
            )
    return GroupResult(groups, grand, no_gain)


def _differences(one: DecodingResult, other: DecodingResult) -> set[str]:
    keys = ("scoring", "correction", "alpha_per_target", "cv", "transfer")
    found = {key for key in keys if one.settings[key] != other.settings[key]}
    if not same_times(one.times, other.times):
        found.add("times")
    if set(one) != set(other):
        found.add("windows")
    return found
