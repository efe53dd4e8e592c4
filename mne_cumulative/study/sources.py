"""The RSA half of a study: searchlights for each participant, and their clusters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import joblib
import mne
import numpy as np
from mne.minimum_norm import read_inverse_operator

from ..features.space import FeatureSpace
from ..inputs import ConceptData, list_labels
from ..inputs.epochs import as_epochs
from ..rsa import concept_source_estimates, rsa_cluster_test, searchlight_rsa
from .participants import blaming, load
from .store import Job, result_file


@dataclass(frozen=True)
class SourceRSA:
    """How :func:`run_study` is to map the feature spaces on the cortex.

    Each operator, morph or source space may be an object, its file's name, or a
    function that returns it.

    Attributes
    ----------
    inverse_operators : dict | list
        One for each participant, by name or in order.
    morphs : dict | list | None
        Likewise, the morphs to ``src``. None if all have the same source space.
    src : mne.SourceSpaces | None
        The group's source space. It is needed with ``morphs``.
    inverse_options : dict | None
        Further arguments of :func:`concept_source_estimates`.
    searchlight_options : dict | None
        Further arguments of :func:`searchlight_rsa`.
    cluster_options : dict | None
        Further arguments of :func:`rsa_cluster_test`, such as ``exclude`` for the
        medial wall and ``times``.
    """

    inverse_operators: Any
    morphs: Any = None
    src: Any = None
    inverse_options: Mapping[str, Any] | None = None
    searchlight_options: Mapping[str, Any] | None = None
    cluster_options: Mapping[str, Any] | None = None


def _by_name(given: Any, names: list[str], what: str) -> dict[str, Any]:
    if isinstance(given, Mapping):
        given = {str(name): value for name, value in given.items()}
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"There are no {what} for {list_labels(missing)}.")
        return given
    if len(given) != len(names):
        raise ValueError(
            f"There are {len(given)} {what} for {len(names)} participants."
        )
    return dict(zip(names, given, strict=True))


def searchlight_jobs(
    rsa: SourceRSA,
    data: Mapping[str, ConceptData],
    spaces: Mapping[str, FeatureSpace],
    digests: Mapping[str, str],
) -> dict[str, Job]:
    """Plan each participant's maps, and check that their inputs fit together."""
    names = list(data)
    inverses = _by_name(rsa.inverse_operators, names, "inverse operators")
    morphs = dict.fromkeys(names)
    if rsa.morphs is not None:
        morphs = _by_name(rsa.morphs, names, "morphs")
        if rsa.src is None:
            raise ValueError("With morphs, give the source space they lead to as src.")
    src = load(rsa.src, mne.read_source_spaces)
    options = dict(rsa.inverse_options or {}), dict(rsa.searchlight_options or {})
    jobs, first_vertices = {}, None
    for name, one in data.items():
        inverse = load(inverses[name], read_inverse_operator)
        morph = load(morphs[name], mne.read_source_morph)
        src = inverse["src"] if src is None else src
        with blaming(name):
            # One concept is enough to meet any misfit before the long work.
            (probe,), _ = _estimate(one.take(np.arange(1)), inverse, morph, options[0])
            vertices = joblib.hash([part.tolist() for part in probe.vertices])
            if (first_vertices := first_vertices or vertices) != vertices:
                raise ValueError(
                    "The sources differ from the first participant's. Give morphs to "
                    "one source space."
                )
        digest = joblib.hash(
            [one.data, one.concepts, one.times, one.ch_names, options]
            + [
                inverse[key]["data"]
                for key in ("eigen_fields", "eigen_leads", "noise_cov")
            ]
            + [inverse["sing"], inverse["source_cov"]["data"], inverse["projs"]]
            + [morph and morph.morph_mat, morph and morph.vol_morph_mat, vertices]
            + [part["rr"] for part in src]
        )
        jobs[name] = Job(
            partial(_searchlight, one, inverses[name], morphs[name], src, *options),
            spaces,
            {m: result_file(name, f"rsa-{m}", digest, digests[m]) for m in spaces},
        )
    return jobs


def _estimate(data: ConceptData, inverse: Any, morph: Any, options: Any) -> Any:
    return concept_source_estimates(
        as_epochs(data),
        inverse,
        concepts="concept",
        morph=morph,
        verbose=False,
        **options,
    )


def _searchlight(
    data: ConceptData,
    inverse: Any,
    morph: Any,
    src: mne.SourceSpaces,
    inverse_options: dict[str, Any],
    options: dict[str, Any],
    spaces: dict[str, FeatureSpace],
) -> dict[str, Any]:
    inverse, morph = (
        load(inverse, read_inverse_operator),
        load(morph, mne.read_source_morph),
    )
    stcs, concepts = _estimate(data, inverse, morph, inverse_options)
    maps = searchlight_rsa(
        stcs,
        spaces,
        src,
        concepts=concepts,
        tmin=None,
        bin_width=data.bin_width,
        verbose=False,
        **options,
    )
    return {name: replace(result, times=data.times) for name, result in maps.items()}


def cluster_files(rsa: SourceRSA, jobs: Mapping[str, Job], seed: int) -> dict[str, str]:
    """Name the file of each feature space's cluster test."""
    return {
        model: result_file(
            "group",
            f"clusters-{model}",
            [job.files[model] for job in jobs.values()],
            dict(rsa.cluster_options or {}),
            seed,
        )
        for model in next(iter(jobs.values())).files
    }


def find_clusters(
    rsa: SourceRSA, seed: int, maps: dict[str, list[Any]]
) -> dict[str, Any]:
    """Test each feature space's maps over participants."""
    options = {"rng": seed, "verbose": False, **(rsa.cluster_options or {})}
    return {model: rsa_cluster_test(group, **options) for model, group in maps.items()}
