"""The RSA half of a study: sensor RDMs, searchlights and their clusters."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, cast

import joblib
import mne
import numpy as np
from mne.minimum_norm import InverseOperator, read_inverse_operator
from scipy import sparse

from .._options import describe
from .._progress import part, progress
from ..decoding import Settings
from ..features import FeatureSpace
from ..inputs import ConceptData
from ..rsa import (
    ClusterResult,
    SearchlightResult,
    SearchlightSettings,
    SensorRDMs,
    SensorRSATest,
    average_rdms,
    compute_rdms,
    estimate_sources,
    read_rsa,
    rsa_cluster_test,
    searchlight_concepts,
    sensor_rsa_test,
)
from .loading import ByParticipant, Source, blaming, for_each, load
from .participants import keep_common_concepts
from .population import ALPHA, MIN_PARTICIPANTS
from .store import Job, Store, result_file

# An operator's other entries say when and from which files it was made.
_OPERATOR_KEYS = (
    *("eigen_fields", "eigen_leads", "sing", "projs"),
    *("noise_cov", "source_cov", "source_nn", "source_ori"),
)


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

    inverse_operators: ByParticipant[Source[InverseOperator]]
    morphs: ByParticipant[Source[mne.SourceMorph]] | None = None
    src: Source[mne.SourceSpaces] | None = None
    inverse_options: Mapping[str, Any] | None = None
    searchlight_options: Mapping[str, Any] | None = None
    cluster_options: Mapping[str, Any] | None = None


class Similarity:
    """The jobs of a study's RSA, checked before any long work.

    ``data`` are what is decoded, and ``sensors`` all good channels, not whitened.
    """

    def __init__(
        self,
        rsa: SourceRSA,
        data: Mapping[str, ConceptData],
        sensors: Mapping[str, ConceptData],
        spaces: Mapping[str, FeatureSpace],
        settings: Settings,
    ) -> None:
        self.maps = _searchlight_jobs(rsa, sensors, spaces)
        self.cluster_options = {"rng": settings.seed, **(rsa.cluster_options or {})}
        if settings.paper and not self.cluster_options.get("joint"):
            self.cluster_options.setdefault("correct_windows", False)
        self.cluster_files = {
            model: result_file(
                "group",
                f"clusters-{model}",
                [job.files[model] for job in self.maps.values()],
                repr(describe(self.cluster_options)),
            )
            for model in spaces
            if len(data) > 1
        }
        self.rdms: dict[str, Job[list[ConceptData], SensorRDMs]] = {}
        self.tests: dict[str, Job[FeatureSpace, SensorRSATest]] = {}
        with suppress(ValueError):  # too few shared concepts, as the result says
            common = keep_common_concepts(data)
            keys = [one.key() for one in common]
            file = result_file("group", "rdms", keys)
            self.rdms["group"] = Job(_mean_rdms, {"rdms": common}, {"rdms": file})
            if len(data) >= MIN_PARTICIPANTS and settings.n_permutations >= 1 / ALPHA:
                how = dict(n_permutations=settings.n_permutations, rng=settings.seed)
                files = {
                    model: result_file(
                        "group", f"sensor-rsa-{model}", keys, how, s.digest
                    )
                    for model, s in spaces.items()
                }
                self.tests["group"] = Job(
                    partial(_test_rdms, common, how), spaces, files
                )

    def files(self) -> dict[str, Any]:
        """Return this part of the study's index."""
        return dict(
            rdms=self.rdms["group"].files["rdms"] if self.rdms else None,
            sensor_rsa=self.tests["group"].files if self.tests else {},
            searchlights={name: job.files for name, job in self.maps.items()},
            clusters=self.cluster_files,
        )

    def run(self, store: Store, n_jobs: int | None) -> dict[str, Any]:
        """Return this part of the group result's fields."""
        rdms = store.run(self.rdms, read_rsa, "Sensor RDMs")
        over_time = store.run(self.tests, read_rsa, "Sensor RSA")
        maps = store.run(self.maps, read_rsa, "Searchlights", n_jobs)
        tests = {
            model: Job(
                partial(_find_clusters, self.cluster_options),
                {model: [one[model] for one in maps.values()]},
                {model: file},
            )
            for model, file in self.cluster_files.items()
        }
        clusters = store.run(tests, read_rsa, "Cluster tests", n_jobs)
        return dict(
            sensor_rdms=rdms["group"]["rdms"] if rdms else None,
            sensor_rsa=over_time.get("group", {}),
            searchlights=maps,
            clusters={model: test[model] for model, test in clusters.items()},
        )


def _mean_rdms(inputs: Mapping[str, list[ConceptData]]) -> dict[str, SensorRDMs]:
    # One participant's are in memory at a time.
    each = progress(map(compute_rdms, inputs["rdms"]), len(inputs["rdms"]))
    return {"rdms": reduce(lambda mean, one: average_rdms([mean, one]), each)}


def _test_rdms(
    data: list[ConceptData], options: dict[str, int], spaces: Mapping[str, FeatureSpace]
) -> dict[str, SensorRSATest]:
    with part(0.2):
        rdms = list(progress(map(compute_rdms, data), len(data)))
    with part(0.8):
        return sensor_rsa_test(rdms, spaces, verbose=False, **options)


def _searchlight_jobs(
    rsa: SourceRSA, data: Mapping[str, ConceptData], spaces: Mapping[str, FeatureSpace]
) -> dict[str, Job[FeatureSpace, SearchlightResult]]:
    names = list(data)
    inverses = for_each(rsa.inverse_operators, names, "inverse operators")
    morphs = {} if rsa.morphs is None else for_each(rsa.morphs, names, "morphs")
    if morphs and rsa.src is None:
        raise ValueError("With morphs, give the source space they lead to as src.")
    src: mne.SourceSpaces = load(rsa.src, mne.read_source_spaces)
    options = dict(rsa.inverse_options or {}), dict(rsa.searchlight_options or {})
    settings = {k: v for k, v in options[1].items() if k != "n_jobs"}
    how = repr(describe(options[0])), SearchlightSettings(**settings).key()
    jobs, first_sources = {}, None
    for name, one in data.items():
        inverse: InverseOperator = load(inverses[name], read_inverse_operator)
        morph = load(morphs.get(name), mne.read_source_morph)
        src = inverse["src"] if src is None else src
        with blaming(name):
            # One concept is enough to meet any misfit before the long work.
            trial = estimate_sources(
                one.take(np.arange(1)), inverse, morph, **options[0]
            )
            if (first_sources := first_sources or trial.ch_names) != trial.ch_names:
                raise ValueError(
                    "The sources differ from the first participant's. Give morphs to "
                    "one source space."
                )
        anatomy = [
            [inverse[key] for key in _OPERATOR_KEYS],
            morph,
            trial.vertices,
            [part["rr"] for part in src],
        ]
        keys = one.key(), how, joblib.hash(_content(anatomy))
        jobs[name] = Job(
            partial(_searchlight, one, inverses[name], morphs.get(name), src, *options),
            spaces,
            {
                model: result_file(name, f"rsa-{model}", *keys, space.digest)
                for model, space in spaces.items()
            },
        )
    return jobs


def _content(value: object) -> object:
    """Reduce nested objects to the arrays in them, which using them does not change."""
    if isinstance(value, sparse.sparray | sparse.spmatrix):
        matrix = sparse.csr_array(value).sorted_indices()
        return [matrix.data, matrix.indices, matrix.indptr]
    if isinstance(value, Mapping):
        return {key: _content(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_content, value))
    return _content(vars(value)) if hasattr(value, "__dict__") else value


def _searchlight(
    data: ConceptData,
    inverse: Source[InverseOperator],
    morph: Source[mne.SourceMorph] | None,
    src: mne.SourceSpaces,
    inverse_options: dict[str, Any],
    options: dict[str, Any],
    spaces: Mapping[str, FeatureSpace],
) -> Mapping[str, SearchlightResult]:
    anatomy = load(inverse, read_inverse_operator), load(morph, mne.read_source_morph)
    with mne.use_log_level("WARNING"):
        with part(0.2):
            sources = estimate_sources(data, *anatomy, **inverse_options)
        with part(0.8):
            maps = searchlight_concepts(sources, spaces, src, **options)
    return cast(dict[str, SearchlightResult], maps)


def _find_clusters(
    options: dict[str, Any], maps: Mapping[str, list[SearchlightResult]]
) -> dict[str, ClusterResult]:
    options = {"verbose": False, **options}
    return {model: rsa_cluster_test(group, **options) for model, group in maps.items()}
