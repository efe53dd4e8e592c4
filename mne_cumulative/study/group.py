"""A group's results, and the tests, tables and figures made from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..decoding import Contrast, DecodingResult, WindowResult
from ..decoding.results.curves import significance_marks
from ..inputs import label_key, list_labels
from ..stats import PlateauModel, ranges_table
from ..viz import group as viz
from ..viz.decoding import plot_curves
from .plateaus import NoSuchResult, drop_noise, fit_concepts, fit_participants


@dataclass(frozen=True, eq=False, repr=False)
class GroupResult:
    """Decoding results of several participants, for several feature spaces.

    It comes from :func:`run_study`, :func:`read_study` or :func:`combine_results`.
    Times are in seconds and tests at the corrected 5 percent level.

    Attributes
    ----------
    participants : dict
        ``participants[name][model]`` is a :class:`DecodingResult`.
    grand_average : dict
        The result for each model on the participants' averaged data; may be empty.
    no_gain : str
        See :func:`find_plateau`.
    resampled : bool
        Whether the bins were made by resampling.
    sensor_rdms : SensorRDMs | None
        The participants' average RDMs, if RSA was run.
    searchlights : dict
        Then ``searchlights[name][model]`` is a :class:`SearchlightResult`.
    clusters : dict
        And ``clusters[model]`` a :class:`ClusterResult`.
    """

    participants: dict[str, dict[str, DecodingResult]]
    grand_average: dict[str, DecodingResult]
    no_gain: str = "nan"
    resampled: bool = False
    sensor_rdms: Any = None
    searchlights: dict[str, Any] = field(default_factory=dict)
    clusters: dict[str, Any] = field(default_factory=dict)
    _fitted: dict[Any, PlateauModel] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return (
            f"<GroupResult | {len(self.participants)} participants, models "
            f"{list_labels(self.models)}>"
        )

    @property
    def models(self) -> list[str]:
        """The feature spaces' names."""
        return list(next(iter(self.participants.values())))

    @property
    def times(self) -> np.ndarray:
        """Each window's end."""
        return self.results_of(self.models[0])[0].times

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
            One row a participant, and one for the grand average.
        """
        model = self.models[0]
        results = list(zip(self.participants, self.results_of(model), strict=True))
        concepts = dict.fromkeys(label_key(c) for _, r in results for c in r.concepts)
        channels = dict.fromkeys(name for _, r in results for name in r.ch_names)
        if self.grand_average:
            results.append(("grand average", self.grand_average[model]))

        def lacking(everything: Mapping[str, None], own: Any) -> str:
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

        def mean_null(tests: list[Any]) -> Any:
            return sum(test.null for test in tests) / len(tests)

        windows, contrasts = {}, {}
        for kind in first:
            curves = [result[kind] for result in results]
            scores = np.array([curve.mean for curve in curves])
            windows[kind] = WindowResult(scores, mean_null(curves), None, *how)
        for control in first.contrasts:
            tests = [result.contrasts[control] for result in results]
            t = np.mean([test.t for test in tests], axis=0)
            contrasts[control] = Contrast(t, mean_null(tests), *how)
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
        if not len(self.results_of(self.models[0])[0].permutations):
            raise NoSuchResult("Nothing was tested, as n_permutations=0.")
        tables = {
            model: ranges_table(
                significance_marks(*self.test(model), alpha), self.times
            )
            for model in self.models
        }
        return pd.concat(tables, names=["model"])

    def plateau_table(self, *, grand_average: bool = False) -> pd.DataFrame:
        """List every concept's plateau and trough.

        Parameters
        ----------
        grand_average : bool
            Whether to take the grand average in place of the participants.

        Returns
        -------
        table : pandas.DataFrame
            ``participant``, ``model``, ``concept``, ``plateau``, ``trough``, and
            whether that participant's cumulative curve ever ``beats_chance``.
        """
        if grand_average and not self.grand_average:
            raise NoSuchResult("This result has no grand average.")
        if "cumulative" not in self.results_of(self.models[0])[0]:
            raise NoSuchResult("Plateaus need cumulative windows.")
        groups = {"": self.grand_average} if grand_average else self.participants
        tables = {
            (name, model): result.plateau_table(no_gain=self.no_gain).assign(
                concept=[label_key(concept) for concept in result.concepts],
                beats_chance=(result["cumulative"].pvalues_corrected < 0.05).any(),
            )
            for name, results in groups.items()
            for model, result in results.items()
        }
        table = pd.concat(tables, names=["participant", "model"]).droplevel(2)
        return table.reset_index().iloc[:, int(grand_average) :]

    def plateau_model(
        self, *, grand_average: bool = False, significant_only: bool = True
    ) -> PlateauModel:
        """Fit the paper's mixed model to every concept's plateau.

        It takes the plateaus of one curve's concepts as independent. They share
        training data, so its intervals are too narrow and its p-values too small.
        To test for differences between spaces, use :meth:`compare_plateaus`.

        Parameters
        ----------
        grand_average : bool
            Whether to take the grand average in place of the participants.
        significant_only : bool
            Noise has plateaus too. So by default a feature space is left out
            unless it beats chance in at least half of the participants, and a
            participant unless they beat chance in one of the remaining spaces.

        Returns
        -------
        model : PlateauModel
            See :func:`fit_plateau_model`.
        """
        key = grand_average, significant_only
        if key not in self._fitted:
            table = self.plateau_table(grand_average=grand_average)
            self._fitted[key] = fit_concepts(
                drop_noise(table) if significant_only else table
            )
        return self._fitted[key]

    def compare_plateaus(self, *, significant_only: bool = True) -> PlateauModel:
        """Test whether the feature spaces' plateaus differ, over participants.

        Each participant gives one mean plateau for each space, and the model is
        ``plateau ~ model + (1|participant)``. Unlike those of :meth:`plateau_model`,
        these tests keep their level, and speak of other people too.

        Parameters
        ----------
        significant_only : bool
            As in :meth:`plateau_model`.

        Returns
        -------
        model : PlateauModel
            The F test, means and Tukey contrasts. Its ``concept_sd`` is the SD of
            the participants' intercepts.
        """
        table = self.plateau_table()
        return fit_participants(drop_noise(table) if significant_only else table)

    def table1(self) -> pd.DataFrame:
        """Return the paper's Table 1; see :meth:`plateau_model` for its limits."""
        return self.plateau_model().anova

    def table2(self) -> pd.DataFrame:
        """Return the paper's Table 2: each model's mean plateau over participants."""
        return self.plateau_model().means

    def onset_tests(self) -> pd.DataFrame:
        """Test whether the grand average plateaus after it starts to generalize.

        Returns
        -------
        table : pandas.DataFrame
            Each model's mean plateau and interval, with ``onset``, ``t`` and the
            one-sided ``p``; those are NaN without an onset.
        """
        fitted = self.plateau_model(grand_average=True)
        results = {model: self.grand_average[model] for model in fitted.means.index}
        onsets = {
            model: result.generalization_onset() if "generalizing" in result else np.nan
            for model, result in results.items()
        }
        return fitted.means.join(fitted.test_onsets(onsets)[["onset", "t", "p"]])

    def plateau_correlations(self) -> pd.DataFrame:
        """Correlate the models' plateaus over participants.

        Returns
        -------
        correlations : pandas.DataFrame
            Pearson's r between the estimated means of each pair of models; NaN
            with fewer than three participants.
        """
        fitted = self.plateau_model()
        assert fitted.cell_means is not None
        wide = fitted.cell_means["mean"].unstack("model")
        return wide[fitted.means.index].corr(min_periods=3)

    def between_participant_sd(self, kind: str = "cumulative") -> pd.DataFrame:
        """Compute how much the participants' mean curves differ, over time.

        Parameters
        ----------
        kind : str
            The curve.

        Returns
        -------
        sd : pandas.DataFrame
            One row a time and one column a model; ``sd.idxmax()`` gives the time of
            each peak.
        """
        if len(self.participants) < 2:
            raise NoSuchResult("Variation between participants needs two or more.")
        if kind not in self.results_of(self.models[0])[0].curve_kinds:
            raise NoSuchResult(f"This result has no {kind!r} curves.")
        sd = {
            model: np.std(
                [result[kind].mean for result in self.results_of(model)], 0, ddof=1
            )
            for model in self.models
        }
        return pd.DataFrame(sd, index=pd.Index(self.times, name="time"))

    def plot(self, model: str, *, axes: Any = None, show: bool = True) -> Any:
        """Plot the participants' mean curves, with the marks of :meth:`test`.

        Parameters
        ----------
        model : str
            The feature space.
        axes : matplotlib.axes.Axes | None
            Where to draw.
        show : bool
            Whether to show the figure.

        Returns
        -------
        fig : matplotlib.figure.Figure
            The figure; its bands are standard errors over participants.
        """
        results = self.results_of(model)
        windows, contrasts = self.test(model)
        return plot_curves(
            self.times,
            {
                kind: (windows[kind].mean, windows[kind].sem)
                for kind in results[0].curve_kinds
            },
            float(np.mean([result.baseline.mean() for result in results])),
            significance_marks(windows, contrasts, 0.05),
            ylabel=results[0].scoring.label,
            title=f"{model}: mean of {len(results)} participants",
            legend=True,
            axes=axes,
            show=show,
        )

    def plot_grand_average(self, *, show: bool = True) -> Any:
        """Plot the paper's Figure 2: a row of matrices and curves for each model.

        Parameters
        ----------
        show : bool
            Whether to show the figure.

        Returns
        -------
        fig : matplotlib.figure.Figure
            The figure.
        """
        if not self.grand_average:
            raise NoSuchResult("This result has no grand average.")
        return viz.plot_model_rows(self.grand_average, show)

    def plot_plateaus(self, *, axes: Any = None, show: bool = True) -> Any:
        """Plot the paper's Figure 3: the plateaus and onsets of :meth:`onset_tests`.

        Parameters
        ----------
        axes : matplotlib.axes.Axes | None
            Where to draw.
        show : bool
            Whether to show the figure.

        Returns
        -------
        fig : matplotlib.figure.Figure
            The figure.
        """
        return viz.plot_plateaus(self.onset_tests(), axes, show)

    def plot_participants(
        self, model: str, *, axes: Any = None, show: bool = True
    ) -> Any:
        """Plot the paper's Figure 4: each participant's curves, plateau and trough.

        Parameters
        ----------
        model : str
            The feature space.
        axes : list of matplotlib.axes.Axes | None
            One for each participant.
        show : bool
            Whether to show the figure.

        Returns
        -------
        fig : matplotlib.figure.Figure
            The figure.
        """
        results = dict(zip(self.participants, self.results_of(model), strict=True))
        if not self.results_of(model)[0].curve_kinds:
            raise NoSuchResult("This result has no curves.")
        return viz.plot_participants(results, model, self.no_gain, axes, show)

    def plot_variation(self, *, axes: Any = None, show: bool = True) -> Any:
        """Plot the paper's Figure 5: plateaus, their correlations, and the SD.

        Parameters
        ----------
        axes : list of matplotlib.axes.Axes | None
            Three axes.
        show : bool
            Whether to show the figure.

        Returns
        -------
        fig : matplotlib.figure.Figure
            The figure.
        """
        return viz.plot_variation(
            self.plateau_model().cell_means,
            self.plateau_correlations(),
            self.between_participant_sd(),
            axes,
            show,
        )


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
