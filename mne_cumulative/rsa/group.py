"""The group's test of sensor RSA over time, with noise ceilings."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, starmap
from typing import overload

import mne
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.spatial.distance import squareform

from .._progress import bar, part, progress, shares
from .._resources import check_memory
from ..features import FeatureSpace
from ..inputs import Labels, counted, label_key
from ..stats import correct_pvalues, permutation_pvalues
from ..stats.clusters import sign_flip_test, sign_flips
from ..stats.mantel import permuted_products
from ..viz.rsa import AxesGrid, plot_group_curves
from ._base import WindowedResult, check_alpha, check_group, fill_rsa_doc
from .models import Comparison, Features, Model, Models, Name, confound_mapping
from .sensors import Curves, SensorRDMs

_PERMUTING_OVER_RANKING = 0.004  # the time of one permutation; it paces the bar


@dataclass(frozen=True, eq=False, repr=False)
class SensorRSATest(WindowedResult):
    """A group's RSA time courses for one model, from `sensor_rsa_test`.

    ``result["cumulative"]`` is the mean score, shape (n_times,).

    Attributes
    ----------
    scores : dict of ndarray, shape (n_participants, n_times)
        The participants' scores, for each kind of window.
    pvalues, pvalues_corrected : dict of ndarray, shape (n_times,)
        The larger of the p-values over participants and over concepts, before and
        after correction over all windows.
    ceiling : dict of ndarray, shape (2, n_times)
        The lower and upper noise ceiling: a participant's mean correlation with the
        mean RDM of the others, and with that of all. The true model would score in
        between. They do not apply to partial correlations.
    times : ndarray, shape (n_times,)
        Each window's end, in seconds.
    concepts : ndarray, shape (n_concepts,)
        The concepts that all participants have.
    confound_names : list of str
        What was removed from the patterns and the model.
    metric, rsa_metric, correction, alpha, n_permutations
        The settings.
    """

    scores: Curves
    pvalues: Curves
    pvalues_corrected: Curves
    ceiling: Curves
    concepts: np.ndarray
    metric: str
    rsa_metric: str
    confound_names: list[str]
    correction: str
    alpha: float
    n_permutations: int

    @property
    def windows(self) -> tuple[str, ...]:
        """The kinds of window in the result."""
        return tuple(self.scores)

    def __getitem__(self, kind: str) -> np.ndarray:
        return self.scores[self._check_kind(kind)].mean(axis=0)

    def __repr__(self) -> str:
        count = sum((p < self.alpha).sum() for p in self.pvalues_corrected.values())
        return self._describe(f"{counted(count, 'window')} with p < {self.alpha:g}")

    def to_data_frame(self) -> pd.DataFrame:
        """Return the test as a table, with one row a window.

        Returns
        -------
        table : pandas.DataFrame
            The columns are ``window`` (the kind), ``time``, ``score`` (the mean),
            ``sem`` (its standard error over participants), ``ceiling_low``,
            ``ceiling_high``, ``p``, ``p_corrected`` and ``significant``.
        """
        tables = [
            dict(
                window=kind,
                time=self.times,
                score=self[kind],
                sem=scores.std(axis=0, ddof=1) / np.sqrt(len(scores)),
                ceiling_low=self.ceiling[kind][0],
                ceiling_high=self.ceiling[kind][1],
                p=self.pvalues[kind],
                p_corrected=self.pvalues_corrected[kind],
                significant=self.pvalues_corrected[kind] < self.alpha,
            )
            for kind, scores in self.scores.items()
        ]
        return pd.concat(map(pd.DataFrame, tables), ignore_index=True)

    @fill_rsa_doc
    def plot(self, *, axes: AxesGrid = None, show: bool = True) -> Figure:
        """Draw the mean score, the noise ceiling and the significant windows.

        Parameters
        ----------
        axes : array-like of matplotlib.axes.Axes | None
            One for each kind of window.
        %(show)s

        Returns
        -------
        %(fig)s
        """
        label = f"RSA score ({self.rsa_metric})"
        return plot_group_curves(self.to_data_frame(), label, axes=axes, show=show)


@overload
def sensor_rsa_test(
    rdms: Sequence[SensorRDMs], features: Model, **options: object
) -> SensorRSATest: ...
@overload
def sensor_rsa_test(
    rdms: Sequence[SensorRDMs], features: Mapping[Name, Model], **options: object
) -> dict[Name, SensorRSATest]: ...
@mne.verbose
@fill_rsa_doc
def sensor_rsa_test(
    rdms: Sequence[SensorRDMs],
    features: Features,
    *,
    rsa_metric: str = "spearman",
    labels_rdm_model: Labels | None = None,
    confounds: FeatureSpace | None = None,
    correction: str = "max",
    alpha: float = 0.05,
    n_permutations: int = 1000,
    rng: int | np.random.Generator | None = None,
    n_jobs: int | None = None,
    verbose: bool | str | int | None = None,
) -> SensorRSATest | dict[Hashable, SensorRSATest]:
    """Test when a model's RSA score is positive, in new participants and concepts.

    Participants share their concepts, so a chance match between a model and activity
    that they share repeats in everyone. A window must therefore pass two one-tailed
    tests: sign flips of the participants' scores, and permutations of the model's
    concepts that are the same for all participants.

    A partial correlation of RDMs alone leaves much of what a rival with few strong
    dimensions explains. So with a partial metric, the leading components of the other
    feature spaces, up to a quarter of the concepts, are first removed as confounds.

    Parameters
    ----------
    rdms : list of SensorRDMs
        One for each participant. Concepts that some of them lack are left out.
    %(features)s
    %(rsa_metric)s
    %(labels_rdm_model)s
    %(confounds)s
    correction : "max" | "cluster"
        How to correct over all windows, of every kind. With ``"max"``, each
        significant window holds on its own. ``"cluster"`` favours lasting effects,
        but does not tell when they start or end.
    %(level)s
    n_permutations : int
        How many sign flips, and how many permutations of the concepts.
    rng : int | numpy.random.Generator | None
        The seed.
    %(threads)s
    %(verbose)s

    Returns
    -------
    test : SensorRSATest | dict
        Scores, noise ceilings and p-values. A dict of models gives a dict.

    Examples
    --------
    >>> rdms = [sensor_rdms(e, metric="crossnobis") for e in everyone]  # doctest: +SKIP
    >>> sensor_rsa_test(rdms, meaning, confounds=lexical).plot()  # doctest: +SKIP
    """
    if correction not in ("max", "cluster"):
        raise ValueError(f'correction must be "max" or "cluster", got {correction!r}.')
    models, rng = Models(features, labels_rdm_model), np.random.default_rng(rng)
    group = _shared([r._joined(models.known) for r in check_group(rdms, SensorRDMs)])
    flips = sign_flips(len(group), n_permutations, 1, rng)
    check_alpha(alpha, flips)
    first = group[0]
    columns, names = first._confounds(confounds)
    if confounds is None and not all(map(first._has_confounds_of, group)):
        raise ValueError(
            "The participants' RDMs differ in their confounds. Give one feature space "
            "of confounds for all, as confounds=."
        )
    size = len(group) * sum(each.nbytes for each in first.condensed.values())
    check_memory(size, "The group's RDMs", "Use wider bins or one kind of window.")
    seed = int(rng.integers(2**32))

    def by_kind(values: np.ndarray) -> Curves:
        parts = np.split(values, len(first.windows), axis=-1)
        return dict(zip(first.windows, parts, strict=True))

    def test(
        comparison: Comparison, mapping: np.ndarray | None, rivals: list[str]
    ) -> list[SensorRSATest]:
        ranked, tests = comparison.ranked, []
        # Ranking is done for each participant, and again for the noise ceiling.
        ranking, pooling, permuting = shares(
            [len(group), len(group) + 1, n_permutations * _PERMUTING_OVER_RANKING]
        )
        with part(ranking):
            each = (
                np.array([*r._units(first.windows, mapping, ranked)]) for r in group
            )
            units = list(progress(each, len(group)))
        total = sum(units[1:], units[0])
        ceiling = np.full((2, len(total)), np.nan)
        with part(pooling):
            if not rivals and not comparison.partial:
                ceiling = _noise_ceiling(units, total, ranked)
        scores = comparison.finish(np.array([u @ comparison.units.T for u in units]))
        with part(permuting):
            sides = comparison.sides(total)
            nulls = _permute_concepts(*sides, n_permutations, seed, n_jobs)
        for index, null in enumerate(nulls):
            values = scores[..., index]
            p = [permutation_pvalues(x[0], x[1:], 1) for x in (flips @ values, null)]
            corrected = _correct(values, flips, null, len(first.times), correction)
            tests.append(
                SensorRSATest(
                    times=first.times,
                    bin_width=first.bin_width,
                    scores=by_kind(values),
                    pvalues=by_kind(np.maximum(*p)),
                    pvalues_corrected=by_kind(corrected),
                    ceiling=by_kind(ceiling),
                    concepts=first.concepts,
                    metric=first.metric,
                    rsa_metric=rsa_metric,
                    confound_names=names + rivals,
                    correction=correction,
                    alpha=float(alpha),
                    n_permutations=int(n_permutations),
                )
            )
        return tests

    with bar("Sensor RSA"):
        plans = list(_plans(models, first.concepts, rsa_metric, columns))
        done = progress(starmap(test, plans), len(plans))
        return models.like_features(list(chain.from_iterable(done)))


def _plans(
    models: Models, concepts: np.ndarray, rsa_metric: str, confounds: np.ndarray
) -> Iterator[tuple[Comparison, np.ndarray | None, list[str]]]:
    """Yield comparisons, each with its `confound_mapping` and the rivals in that.

    One serves all models; for a partial metric each has its own, in which it is first.
    """
    mapping = confound_mapping(confounds)
    rdms = models.rdms(concepts, rsa_metric, mapping)
    comparison = Comparison(rdms, rsa_metric)
    if not comparison.partial:
        yield comparison, mapping, []
        return
    n_columns = max(0, len(concepts) // 4 - confounds.shape[1])
    plain = "spearman" if comparison.ranked else "pearson"
    for index in range(len(rdms)):
        components, words, left = models.rivals(index, concepts, n_columns)
        mapping = confound_mapping(np.hstack([confounds, components]))
        chosen = models.rdms(concepts, rsa_metric, mapping)[[index, *left]]
        yield Comparison(chosen, rsa_metric if left else plain), mapping, words


def _shared(group: list[SensorRDMs]) -> list[SensorRDMs]:
    """Keep the concepts that everyone has, in one order."""
    if any(one.n_participants > 1 for one in group):
        raise ValueError("Give each participant's RDMs, and no average of them.")
    each = [set(map(label_key, one.concepts)) for one in group]
    common = set.intersection(*each)
    if n_lost := len(set.union(*each) - common):
        mne.utils.logger.warning(
            f"Leaving out {counted(n_lost, 'concept')} that some participants lack."
        )
    concepts = group[0].concepts[[label_key(c) in common for c in group[0].concepts]]
    return [one._like(group[0], concepts) for one in group]


def _permute_concepts(
    total: np.ndarray,
    models: np.ndarray,
    n_permutations: int,
    seed: int,
    n_jobs: int | None,
) -> np.ndarray:
    """Return summed scores (n_models, n_permutations, n_windows), observed first.

    A score is the product of two unit RDMs, so the participants' summed score is that
    of their summed RDMs, ``total``.
    """
    n_concepts = int(np.sqrt(2 * total.shape[1])) + 1
    orders = np.tile(np.arange(n_concepts), (n_permutations, 1))
    orders[1:] = np.random.default_rng(seed).permuted(orders[1:], axis=1)
    squares = np.array([squareform(model) for model in models])
    return permuted_products(total, squares, orders, n_jobs)


def _noise_ceiling(
    units: list[np.ndarray], total: np.ndarray, ranked: bool
) -> np.ndarray:
    """Correlate each participant with the others, and with all (Nili et al., 2014)."""
    from .kernel import unit_rdms

    def ceiling(window: int) -> tuple[float, float]:
        own = np.array([one[window] for one in units])
        # Mean ranks that are tied on paper must stay tied when they are ranked again.
        pools = np.vstack([total[window] - own, total[window]]).round(12)
        pools = unit_rdms(pools, ranked)
        return np.vecdot(own, pools[:-1]).mean(), (own @ pools[-1]).mean()

    windows = map(ceiling, range(len(total)))
    return np.transpose([*progress(windows, len(total))])


def _correct(
    scores: np.ndarray,
    flips: np.ndarray,
    null: np.ndarray,
    n_times: int,
    correction: str,
) -> np.ndarray:
    """Correct both tests over kinds x windows, and return the larger p-values."""
    # An untested window between the kinds keeps their clusters apart.
    gaps = np.arange(n_times, scores.shape[1], n_times)
    scores, null = (np.insert(x, gaps, np.nan, axis=1) for x in (scores, null))
    if correction == "cluster":
        found = sign_flip_test(scores[:, np.newaxis], flips, threshold_p=0.05, tail=1)
        over_participants = found.point_pvalues[0]
    else:
        flipped = flips @ scores
        over_participants = correct_pvalues(flipped[0], flipped[1:], 1, correction)
    over_concepts = correct_pvalues(null[0], null[1:], 1, correction)
    larger = np.maximum(over_participants, over_concepts)
    return np.delete(larger, gaps + np.arange(len(gaps)))
