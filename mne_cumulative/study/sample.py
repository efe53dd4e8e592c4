"""What a group result holds, and its tests of these very participants."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from ..arrivals import Arrivals
from ..decoding import Contrast, DecodingResult, WindowResult
from ..decoding.results.checks import describe_failures
from ..decoding.results.curves import (
    InformationTest,
    PermutationTest,
    significance_marks,
)
from ..inputs import label_key
from ..rsa import ClusterResult, SearchlightResult, SensorRDMs, SensorRSATest
from ..stats import ranges_table


class NoSuchResult(ValueError):
    """These data or settings cannot give the test, table or figure asked for."""


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """The base of `GroupResult`, which documents the fields."""

    participants: dict[str, dict[str, DecodingResult]]
    grand_average: dict[str, DecodingResult]
    no_gain: str = "nan"
    resampled: bool = False
    sensor_rdms: SensorRDMs | None = None
    searchlights: dict[str, dict[str, SearchlightResult]] = field(default_factory=dict)
    clusters: dict[str, ClusterResult] = field(default_factory=dict)
    no_grand_average: str | None = None
    sensor_rsa: dict[str, SensorRSATest] = field(default_factory=dict)
    arrivals: dict[str, Arrivals] = field(default_factory=dict)
    confounds_left_in: Self | None = None

    def __post_init__(self) -> None:
        check_no_gain(self.no_gain)

    @property
    def models(self) -> list[str]:
        """The feature spaces' names."""
        return list(next(iter(self.participants.values())))

    @property
    def first(self) -> DecodingResult:
        """The first participant's first result, whose settings all share."""
        return self.results_of(self.models[0])[0]

    @property
    def times(self) -> np.ndarray:
        """Each window's end."""
        return self.first.times

    def results_of(self, model: str) -> list[DecodingResult]:
        """Return each participant's result for one feature space."""
        if model not in self.models:
            raise ValueError(f"model must be one of {self.models}, got {model!r}.")
        return [results[model] for results in self.participants.values()]

    def coverage(self) -> pd.DataFrame:
        """List the concepts and channels used, and those that others had besides.

        Returns
        -------
        table : pandas.DataFrame
            One row a participant, and one for the grand average. ``excluded_trials``
            lists, from 0, the trials that were left out for their size.
        """
        model = self.models[0]
        results = list(zip(self.participants, self.results_of(model), strict=True))
        concepts = dict.fromkeys(label_key(c) for _, r in results for c in r.concepts)
        channels = dict.fromkeys(name for _, r in results for name in r.ch_names)
        if self.grand_average:
            results.append(("grand average", self.grand_average[model]))

        def lacking(everything: Iterable[str], own: Iterable[object]) -> str:
            present = set(map(label_key, own))
            return ", ".join(name for name in everything if name not in present)

        table = pd.DataFrame(
            dict(
                participant=name,
                n_trials=result.settings.get("n_trials") or int(result.n_trials.sum()),
                n_concepts=len(result.concepts),
                n_channels=len(result.ch_names),
                missing_concepts=lacking(concepts, result.concepts),
                missing_channels=lacking(channels, result.ch_names),
                n_excluded_trials=len(result.settings.get("excluded_trials", ())),
                excluded_trials=", ".join(
                    map(str, result.settings.get("excluded_trials", ()))
                ),
            )
            for name, result in results
        ).set_index("participant")
        if self.first.by_fold:  # single trials have no concepts
            return table.assign(n_concepts=0, missing_concepts="")
        return table

    def test(self, model: str) -> tuple[dict[str, WindowResult], dict[str, Contrast]]:
        """Test the participants' mean curve against the mean of their own nulls.

        A significant window has information in at least some of these
        participants. For the population, see :meth:`population_test`.

        Parameters
        ----------
        model : str
            The feature space.

        Returns
        -------
        windows : dict of WindowResult
            By window kind, with one row of ``scores`` a participant, and the mean of
            their ``information`` tests.
        contrasts : dict of Contrast
            The participants' mean paired t, by control kind.
        """
        results, settings = self._matching_results(model), self.first.settings
        how = settings["scoring"], settings["correction"]
        baselines = np.array([result.baseline.mean() for result in results])
        windows, contrasts = {}, {}
        for kind in results[0]:
            own = [result[kind] for result in results]
            windows[kind] = WindowResult(
                np.array([window.mean for window in own]),
                _mean_null(own),
                None,
                *how,
                baselines,
                _mean_test([window.information for window in own]),
                own[0].refit_leads,
                by_fold=own[0].by_fold,
            )
        for control in results[0].contrasts:
            tests = [result.contrasts[control] for result in results]
            t = np.mean([test.t for test in tests], axis=0)
            contrasts[control] = Contrast(t, _mean_null(tests), *how, tests[0].by_fold)
        return windows, contrasts

    def _matching_results(self, model: str) -> list[DecodingResult]:
        results = self.results_of(model)
        if not all(_same_permutations(results[0], result) for result in results):
            raise NoSuchResult(
                "The group test needs the same permutations in all participants, as "
                "their responses to a concept are alike. Decode them with one rng "
                "and n_permutations and, if they lack concepts, one concept_pool."
            )
        return results

    def _require_permutations(self) -> None:
        if not len(self.first.permutations):
            raise NoSuchResult("Nothing was tested, as n_permutations=0.")

    def _checks(self, model: str) -> dict[str, InformationTest]:
        found: dict[str, list[InformationTest]] = {}
        for result in self._matching_results(model):
            for name, test in result.checks.items():
                found.setdefault(name, []).append(test)
        return {k: mean for k, tests in found.items() if (mean := _mean_test(tests))}

    def failed_checks(self, model: str) -> dict[str, str]:
        """Say, for each of a model's :meth:`checks` that fails, what to do about it."""
        return describe_failures(self._checks(model), of_trials=self.first.by_fold)

    def checks(self) -> pd.DataFrame:
        """Test for information before the stimulus, and for a telltale trial order.

        These are the checks of :class:`DecodingResult`, on the mean z of the
        participants whose data allow them.

        Returns
        -------
        table : pandas.DataFrame
            By model and check: ``z``, ``p``, and whether it ``failed``, at 0.01.
        """
        rows = {
            (model, name): (test.z.item(), test.pvalues.item(), name in failed)
            for model in self.models
            for failed in [self.failed_checks(model)]
            for name, test in self._checks(model).items()
        }
        if not rows:
            raise NoSuchResult("These data and settings allow no check.")
        index = pd.MultiIndex.from_tuples(rows, names=["model", "check"])
        return pd.DataFrame(rows.values(), index, ["z", "p", "failed"])

    def significant_ranges(self, alpha: float = 0.05) -> pd.DataFrame:
        """List when each group test is significant; see :meth:`test`.

        Parameters
        ----------
        alpha : float
            The significance level, after correction.

        Returns
        -------
        table : pandas.DataFrame
            As from :meth:`DecodingResult.significant_ranges`, by model and test.
        """
        self._require_permutations()
        tables = {
            model: ranges_table(
                *significance_marks(*self.test(model), alpha), self.times
            )
            for model in self.models
        }
        return pd.concat(tables, names=["model"])


def check_no_gain(no_gain: str) -> None:
    """Refuse an unknown rule for curves that never improve."""
    if no_gain not in ("nan", "first"):
        raise ValueError(f"no_gain must be 'nan' or 'first', got {no_gain!r}.")


def _mean_null(tests: Sequence[PermutationTest]) -> np.ndarray:
    count = min(len(test.null) for test in tests)  # 0 if anyone has no refits
    return sum((t.null[:count] for t in tests[1:]), tests[0].null[:count]) / len(tests)


def _mean_test(given: Sequence[InformationTest | None]) -> InformationTest | None:
    tests = [test for test in given if test is not None]
    if len(tests) < len(given):
        return None
    z = np.mean([test.z for test in tests], axis=0)
    return InformationTest(z, _mean_null(tests), tests[0].correction)


def _same_permutations(one: DecodingResult, other: DecodingResult) -> bool:
    if one.permutations.shape[0] != other.permutations.shape[0]:
        return False
    if one.by_fold:  # one seed matches what people share, such as stimuli as groups
        return bool(one.settings["seed"] == other.settings["seed"])
    keys = ("seed", "permuted", "concept_pool")
    pooled = one.settings["concept_pool"] is not None
    if pooled and all(one.settings[key] == other.settings[key] for key in keys):
        return True
    return not len(one.permutations) or (
        np.array_equal(one.permutations, other.permutations)
        and (
            np.array_equal(one.concepts, other.concepts)
            or list(map(label_key, one.concepts))
            == list(map(label_key, other.concepts))
        )
    )
