"""The decoding half of a study: each participant, and the grand average."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import mne
from mne.utils import logger

from ..decoding import (
    DecodingResult,
    Settings,
    check_decoding,
    decode_concepts,
    read_decoding,
    warn_about_alphas,
)
from ..features import FeatureSpace
from ..inputs import GENERALIZING, ConceptData, count_bins, unique_labels
from .loading import blaming
from .participants import grand_average, mean_confounds
from .store import Job, Store, result_file

# Above this many concepts, the matrix takes far longer than the curves.
MAX_TO_GENERALIZE = 150
Results = dict[str, DecodingResult]


def add_matrix(settings: Settings, data: ConceptData, wanted: bool | None) -> Settings:
    """Add the generalization matrix if it is wanted or, for None, affordable."""
    if wanted or (wanted is None and len(data.concepts) <= MAX_TO_GENERALIZE):
        return replace(settings, windows=(*settings.windows, GENERALIZING.name))
    return settings


class Decoding:
    """One job a participant and, with ``average``, the grand average's under None."""

    def __init__(
        self,
        data: Mapping[str, ConceptData],
        spaces: Mapping[str, FeatureSpace],
        settings: Settings,
        generalize: bool | None,
        average: bool = True,
    ) -> None:
        labels = [tuple(one.concepts.tolist()) for one in data.values()]
        if len(set(labels)) > 1 and settings.concept_pool is None:
            pool, _ = unique_labels([label for own in labels for label in own])
            settings = replace(settings, concept_pool=pool)
        for name, one in data.items():
            with blaming(name):
                check_decoding(one, spaces, settings)
        self.spaces, self.settings = spaces, settings
        self.no_grand_average: str | None = None
        self.inputs: dict[str | None, tuple[ConceptData, Settings]] = {}
        try:
            if average:  # the longest job goes first, so that workers finish together
                check_decoding(mean := grand_average(data), spaces, settings)
                self.inputs[None] = mean, add_matrix(settings, mean, generalize)
        except ValueError as error:
            self.no_grand_average = str(error)
            logger.warning(f"There is no grand average. {error}")
        self.inputs |= {name: (one, settings) for name, one in data.items()}
        self.jobs = {name: self._job(name) for name in self.inputs}
        self._fitted: set[tuple[object, ...]] = set()

    def _job(self, name: str | None) -> Job[FeatureSpace, DecodingResult]:
        data, settings = self.inputs[name]
        owner, keys = (
            "grand-average" if name is None else name,
            (data.key(), settings.key()),
        )
        files = {
            model: result_file(owner, f"decoding-{model}", *keys, space.digest)
            for model, space in self.spaces.items()
        }
        return Job(partial(_decode, data, settings), self.spaces, files)

    def files(self) -> dict[str, object]:
        """Return this part of the study's index."""
        files = {name: job.files for name, job in self.jobs.items()}
        mean = files.pop(None, {})
        return dict(participants=files, grand_average=mean)

    def run(self, store: Store, n_jobs: int | None) -> dict[str, Any]:
        """Return this part of the group result's fields."""
        how = read_decoding, "Decoding"
        results: dict[str | None, Results]
        names = [name for name in self.jobs if name is not None]
        if len(names) == 1 and None in self.jobs:
            # One participant is their own average.
            results = store.run({None: self.jobs[None]}, *how)
            job = Job(self._own_windows, results[None], self.jobs[names[0]].files)
            results |= store.run({names[0]: job}, *how)
        else:
            results = store.run(self.jobs, *how, n_jobs, self._fit_spaces)
        every = [result for own in results.values() for result in own.values()]
        warn_about_alphas(self.settings, every)
        mean = results.pop(None, {})
        return dict(participants=results, grand_average=mean)

    def _own_windows(self, results: Results) -> Results:
        return {
            model: replace(one, windows={k: one[k] for k in self.settings.windows})
            for model, one in results.items()
        }

    def _fit_spaces(self, name: str | None) -> None:
        """Decode one window, so that workers get each fold's targets ready made."""
        data, settings = self.inputs[name]
        if (concepts := tuple(data.concepts.tolist())) not in self._fitted:
            self._fitted.add(concepts)
            n_bins = count_bins(settings.window_width, data.bin_width, len(data.times))
            start = replace(
                data, data=data.data[..., :n_bins], times=data.times[:n_bins]
            )
            _decode(start, replace(settings, n_permutations=0), self.spaces)


def with_confounds_left_in(
    data: Mapping[str, ConceptData],
    spaces: Mapping[str, FeatureSpace],
    settings: Settings,
) -> Decoding:
    """Plan what the confounds' removal is compared with: no removal, and themselves."""
    table = mean_confounds(data.values())
    name = " + ".join(dict.fromkeys(column.partition("=")[0] for column in table))
    if (
        name in spaces
        or isinstance(settings.confounds, FeatureSpace)
        and not settings.confounds.names
    ):
        name = "the confounds"
    categories = next((s.categories for s in spaces.values() if s.categories), None)
    own = FeatureSpace(table.to_numpy(), table.index, categories=categories)
    return Decoding(
        {k: replace(one, confounds=None, confound_names=()) for k, one in data.items()},
        {**spaces, name: own},
        # Only the paper's findings need the costly refits.
        replace(settings, confounds=None, refit=settings.paper and settings.refit),
        generalize=False,
        average=False,
    )


def _decode(
    data: ConceptData, settings: Settings, spaces: Mapping[str, FeatureSpace]
) -> Results:
    with mne.use_log_level("ERROR"):
        return decode_concepts(data, spaces, settings)
