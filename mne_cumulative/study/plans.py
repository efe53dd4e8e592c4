"""The decoding half of a study: one job a participant, and the grand average's."""

import copy
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from mne.utils import logger

from ..decoding import decode
from ..decoding.zero_shot import split_test_set
from ..features.space import FeatureSpace
from ..inputs import ConceptData, count_bins, unique_labels
from .estimate import describe_duration, estimate_seconds
from .participants import blaming, grand_average
from .store import Job, result_file


@dataclass(frozen=True)
class Plan:
    """One call of `decode`, but for the features."""

    name: str
    data: ConceptData
    options: dict[str, Any]

    @property
    def layout(self) -> str:
        """What decides the folds: equal for most participants."""
        return joblib.hash([self.data.concepts, self.data.categories])

    def probe(self, values: np.ndarray, spaces: Any) -> Any:
        """Decode only the first window of ``values``, with no permutations."""
        data = self.data
        width = self.options.get("window_width")
        n_bins = count_bins(width, data.bin_width, len(data.times))
        start = replace(data, data=values[:, :, :n_bins], times=data.times[:n_bins])
        with blaming(self.name):
            options = dict(self.options, n_permutations=0, verbose="error")
            return decode(start, spaces, **options)

    def describe(self, spaces: Mapping[str, FeatureSpace]) -> list[Any]:
        """Identify the options by what they do to made-up data.

        Defaults that are spelt out then change nothing, while other folds, or an
        edit to a function inside the estimator, do. Bad options fail here, early.
        """
        rng, concepts = np.random.default_rng(0), self.data.concepts
        categories = next((s.categories for s in spaces.values() if s.categories), None)
        features = FeatureSpace(
            rng.standard_normal((len(concepts), 8)), concepts, categories=categories
        )
        result = self.probe(rng.standard_normal(self.data.data.shape), features)
        settings = dict(result.settings, versions=None)
        if settings["alphas"] is not None:
            settings["estimator"] = None
        else:
            text = repr(self.options["estimator"].get_params())
            settings["estimator"] = re.sub(r" at 0x\w+", "", text)
        scores = {
            kind: result[kind].scores.astype(np.float32) for kind in sorted(result)
        }
        n_permutations = self.options.get("n_permutations", 1000)
        return [
            settings,
            scores,
            result.folds,
            features.categories,
            str(n_permutations),
        ]


def make_plans(
    data: Mapping[str, ConceptData], options: dict[str, Any], generalize: bool
) -> dict[str | None, Plan]:
    """Plan the grand average, under the key None, and then each participant."""
    options = dict(options, cv=_same_for_all(options.get("cv"), options["rng"]))
    held_out = options.get("test_set")
    if (
        options.get("transfer_to") is not None
        or split_test_set(held_out, None)[0] is not None
    ):
        raise ValueError(
            "A study has one recording a participant, so test_set must list concepts. "
            "For a second recording, call decode for each and then combine_results."
        )
    if len({tuple(one.concepts.tolist()) for one in data.values()}) > 1:
        labels = [label for one in data.values() for label in one.concepts.tolist()]
        options.setdefault("concept_pool", unique_labels(labels)[0])
    kinds = tuple(dict.fromkeys(options["windows"] + ("generalizing",) * generalize))
    # The longest job goes first, so that workers finish together.
    return {
        None: Plan("grand-average", grand_average(data), dict(options, windows=kinds)),
        **{name: Plan(name, one, options) for name, one in data.items()},
    }


def _same_for_all(cv: Any, seed: int) -> Any:
    """Make ``cv`` give the same folds each time it is used."""
    if isinstance(cv, Iterator):
        return list(cv)
    if getattr(cv, "random_state", 0) is None and getattr(cv, "shuffle", True):
        cv = copy.copy(cv)
        cv.random_state = seed
    return cv


def decoding_jobs(
    plans: Mapping[str | None, Plan],
    spaces: Mapping[str, FeatureSpace],
    digests: Mapping[str, str],
) -> dict[str | None, Job]:
    """Turn plans into jobs whose files are named after their data and settings."""
    jobs, described = {}, {}
    for key, plan in plans.items():
        data = plan.data
        alike = plan.layout, data.data.shape, plan.options["windows"]
        if alike not in described:
            described[alike] = joblib.hash(plan.describe(spaces))
        inputs = [data.data, data.concepts, data.times, data.ch_names, data.counts]
        digest = joblib.hash([*inputs, data.categories, described[alike]])
        jobs[key] = Job(
            # The study warns once for all about the alphas.
            partial(decode, data, verbose="error", **plan.options),
            spaces,
            {
                m: result_file(plan.name, f"decoding-{m}", digest, digests[m])
                for m in spaces
            },
        )
    return jobs


def prepare(
    plans: Mapping[str | None, Plan],
    jobs: Mapping[str | None, Job],
    folder: Path | None,
) -> None:
    """Fit the feature spaces once for all workers, and say how long the rest takes."""
    seconds, probes = 0.0, {}
    for key, plan in plans.items():
        if spaces := jobs[key].missing(folder):
            if (alike := (plan.layout, tuple(spaces))) not in probes:
                probes[alike] = plan.probe(plan.data.data, spaces)
            seconds += estimate_seconds(plan.data, probes[alike], plan.options)
    if seconds:
        logger.info(
            f"Decoding will take roughly {describe_duration(seconds)} on this machine."
        )
