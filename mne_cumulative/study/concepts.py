"""A study of feature spaces: each participant, the grand average, and arrivals."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from statistics import mode
from typing import Any

import mne
from mne.utils import logger

from ..arrivals import read_arrivals, time_arrivals
from ..decoding import (
    DecodingResult,
    Settings,
    check_decoding,
    decode_concepts,
    prepare_decoding,
    read_decoding,
    warn_about_alphas,
)
from ..features import FeatureSpace
from ..inputs import GENERALIZING, ConceptData, unique_labels
from .group import GroupResult
from .loading import blaming
from .participants import Gathered, grand_average, mean_confounds
from .store import Job, Store, result_file

# Above this many concepts, the matrix takes far longer than the curves.
MAX_TO_GENERALIZE = 150
Results = dict[str, DecodingResult]


def add_matrix(settings: Settings, n_concepts: int, wanted: bool | None) -> Settings:
    """Add the generalization matrix if it is wanted or, for None, affordable."""
    if wanted or (wanted is None and n_concepts <= MAX_TO_GENERALIZE):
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
        self.seconds: dict[str | None, float] = {}
        for name, one in data.items():
            with blaming(name):
                self.seconds[name] = check_decoding(one, spaces, settings)
        self.spaces, self.settings = spaces, settings
        self.no_grand_average: str | None = None
        self.inputs: dict[str | None, tuple[ConceptData, Settings]] = {}
        try:
            if average:  # the longest job goes first, so that workers finish together
                mean = grand_average(data)
                own = add_matrix(settings, len(mean.concepts), generalize)
                self.seconds[None] = check_decoding(mean, spaces, own)
                self.inputs[None] = mean, own
        except ValueError as error:
            self.no_grand_average = str(error)
            logger.warning(f"There is no grand average. {error}")
        self.inputs |= {name: (one, settings) for name, one in data.items()}
        self.jobs = {name: self._job(name) for name in self.inputs}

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
        compute = partial(_decode, data, settings)
        return Job(compute, self.spaces, files, self.seconds[name])

    def files(self) -> dict[str, Any]:
        """Return this part of the study's index."""
        files = {name: job.files for name, job in self.jobs.items()}
        mean = files.pop(None, {})
        return self._fields(files, mean)

    def run(self, store: Store, n_jobs: int | None) -> dict[str, Any]:
        """Return this part of the group result's fields."""
        how = read_decoding, "Decoding"
        results: dict[str | None, Results]
        names = [name for name in self.jobs if name is not None]
        if len(names) == 1 and None in self.jobs:
            # One participant is their own average.
            results = store.run({None: self.jobs[None]}, *how, 1, self._fit_spaces)
            job = Job(self._own_windows, results[None], self.jobs[names[0]].files)
            results |= store.run({names[0]: job}, *how)
        else:
            results = store.run(self.jobs, *how, n_jobs, self._fit_spaces)
        every = [result for own in results.values() for result in own.values()]
        warn_about_alphas(self.settings, every)
        mean = results.pop(None, {})
        return self._fields(results, mean)

    def _fields(self, participants: object, mean: object) -> dict[str, Any]:
        return dict(
            participants=participants,
            grand_average=mean,
            no_grand_average=self.no_grand_average,
        )

    def _own_windows(self, results: Results) -> Results:
        return {
            model: replace(one, windows={k: one[k] for k in self.settings.windows})
            for model, one in results.items()
        }

    def _fit_spaces(self, names: list[str | None]) -> None:
        """Fit the targets of the concepts that most jobs have, once for all workers."""
        concepts = [tuple(self.inputs[name][0].concepts.tolist()) for name in names]
        if names:
            data, settings = self.inputs[names[concepts.index(mode(concepts))]]
            prepare_decoding(data, self.spaces, settings)


class ConfoundsLeftIn:
    """What the confounds' removal is compared with: no removal, and themselves."""

    def __init__(
        self,
        data: Mapping[str, ConceptData],
        spaces: Mapping[str, FeatureSpace],
        settings: Settings,
    ) -> None:
        table = mean_confounds(data.values())
        name = " + ".join(dict.fromkeys(column.partition("=")[0] for column in table))
        if name in spaces or len(name) > 40 or all(map(str.isdecimal, table)):
            name = "the confounds"
        categories = next((s.categories for s in spaces.values() if s.categories), None)
        varying = table.loc[:, table.round(12).nunique() > 1]
        with suppress(ValueError):  # too few of them vary for this score
            settings.score.check(varying.shape[1])
            own = FeatureSpace(varying.to_numpy(), table.index, categories=categories)
            spaces = {**spaces, name: own}
        self.decoding = Decoding(
            {k: replace(v, confounds=None, confound_names=()) for k, v in data.items()},
            spaces,
            # Only the paper's findings need the costly refits.
            replace(settings, confounds=None, refit=settings.paper and settings.refit),
            generalize=False,
            average=False,
        )

    def files(self) -> dict[str, Any]:
        """Return this part of the study's index."""
        return dict(confounds_left_in=self.decoding.files())

    def run(self, store: Store, n_jobs: int | None) -> dict[str, Any]:
        """Return this part of the group result's fields."""
        return dict(confounds_left_in=GroupResult(**self.decoding.run(store, n_jobs)))


class Timing:
    """The group's arrivals, as one job."""

    def __init__(
        self, gathered: Gathered, spaces: Mapping[str, FeatureSpace], seed: int
    ) -> None:
        # Not the filtered data, whose last digits differ between machines.
        keys = [one.key() for one in gathered.data.values()], seed
        files = {
            model: result_file("group", f"arrivals-{model}", keys, space.digest)
            for model, space in spaces.items()
        }
        data = list(gathered.filtered.values())
        self.job = Job(partial(time_arrivals, data, rng=seed), spaces, files)

    def files(self) -> dict[str, Any]:
        """Return this part of the study's index."""
        return dict(arrivals=self.job.files)

    def run(self, store: Store, n_jobs: int | None) -> dict[str, Any]:
        """Return this part of the group result's fields."""
        return store.run({"arrivals": self.job}, read_arrivals, "Arrivals")


def _decode(
    data: ConceptData, settings: Settings, spaces: Mapping[str, FeatureSpace]
) -> Results:
    with mne.use_log_level("ERROR"):
        return decode_concepts(data, spaces, settings)
