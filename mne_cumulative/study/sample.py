"""What a group result holds, and its tests of these very participants."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..decoding import Contrast, DecodingResult, WindowResult
from ..decoding.results.curves import significance_marks
from ..inputs import label_key
from ..rsa import ClusterResult, SearchlightResult, SensorRDMs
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

        return pd.DataFrame(
            dict(
                participant=name,
                n_trials=int(result.n_trials.sum()),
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

    def test(self, model: str) -> tuple[dict[str, WindowResult], dict[str, Contrast]]:
        """Test the participants' mean curve against the mean of their own nulls.

        A significant window has information in at least some of these
        participants; it does not say how common that is in the population.

        Parameters
        ----------
        model : str
            The feature space.

        Returns
        -------
        windows : dict of WindowResult
            By window kind, with one row of ``scores`` a participant.
        contrasts : dict of Contrast
            The participants' mean paired t, by control kind.
        """
        results = self.results_of(model)
        first = results[0]
        if not all(_same_permutations(first, result) for result in results):
            raise NoSuchResult(
                "The group test needs the same permutations in all participants, as "
                "their responses to a concept are alike. Decode them with one rng "
                "and n_permutations and, if they lack concepts, one concept_pool."
            )
        how = first.settings["scoring"], first.settings["correction"]

        windows, contrasts = {}, {}
        for kind in first:
            curves = [result[kind] for result in results]
            scores = np.array([curve.mean for curve in curves])
            windows[kind] = WindowResult(scores, _mean_null(curves), None, *how)
        for control in first.contrasts:
            tests = [result.contrasts[control] for result in results]
            t = np.mean([test.t for test in tests], axis=0)
            contrasts[control] = Contrast(t, _mean_null(tests), *how)
        return windows, contrasts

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
        if not len(self.first.permutations):
            raise NoSuchResult("Nothing was tested, as n_permutations=0.")
        tables = {
            model: ranges_table(
                significance_marks(*self.test(model), alpha), self.times
            )
            for model in self.models
        }
        return pd.concat(tables, names=["model"])


def check_no_gain(no_gain: str) -> None:
    """Refuse an unknown rule for curves that never improve."""
    if no_gain not in ("nan", "first"):
        raise ValueError(f"no_gain must be 'nan' or 'first', got {no_gain!r}.")


def _mean_null(tests: list[WindowResult] | list[Contrast]) -> np.ndarray:
    return sum((test.null for test in tests[1:]), tests[0].null) / len(tests)


def _same_permutations(one: DecodingResult, other: DecodingResult) -> bool:
    if one.permutations.shape[0] != other.permutations.shape[0]:
        return False
    keys = ("seed", "permuted", "concept_pool")
    pooled = one.settings["concept_pool"] is not None
    if pooled and all(one.settings[key] == other.settings[key] for key in keys):
        return True
    return not len(one.permutations) or (
        np.array_equal(one.permutations, other.permutations)
        and list(map(label_key, one.concepts)) == list(map(label_key, other.concepts))
    )
