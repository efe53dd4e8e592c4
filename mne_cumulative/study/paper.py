"""The paper's tables and figures, which rest on each concept's plateau."""

from functools import cached_property, partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .._docs import fill_doc
from ..inputs import CUMULATIVE, GENERALIZING, WINDOW_KINDS, label_key
from ..stats import PlateauModel, fit_plateau_model
from ..viz import group as viz
from ..viz.group import Panels
from .sample import NoSuchResult, Sample


class PaperAnalyses(Sample):
    """The methods of `GroupResult` that repeat the paper."""

    @cached_property
    def _fitted(self) -> dict[tuple[bool, bool], PlateauModel]:
        return {}

    def _require_grand_average(self) -> None:
        if not self.grand_average:
            reason = self.no_grand_average or ""
            raise NoSuchResult(f"This result has no grand average. {reason}".strip())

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
        if grand_average:
            self._require_grand_average()
        if CUMULATIVE.name not in self.first or self.first.by_fold:
            raise NoSuchResult("These plateaus need cumulative windows and concepts.")
        groups = {"": self.grand_average} if grand_average else self.participants
        tables = {
            (name, model): result.plateau_table(no_gain=self.no_gain).assign(
                concept=[label_key(concept) for concept in result.concepts],
                beats_chance=(
                    result[CUMULATIVE.name].test.pvalues_corrected < 0.05
                ).any(),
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
            self._fitted[key] = _fit(
                _drop_noise(table) if significant_only else table, "concept"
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
        table = _drop_noise(table) if significant_only else table
        if min(table["participant"].nunique(), table["model"].nunique()) < 2:
            raise NoSuchResult(
                "Comparing plateaus needs two or more participants and feature spaces "
                "that beat chance."
            )
        means = table.groupby(["participant", "model"], sort=False)["plateau"].mean()
        return _fit(means.reset_index(), "participant")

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
            model: result.generalization_onset()
            if GENERALIZING.name in result
            else np.nan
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

    def between_participant_sd(self, kind: str = CUMULATIVE.name) -> pd.DataFrame:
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
        if kind not in self.first.curve_kinds:
            raise NoSuchResult(f"This result has no {kind!r} curves.")
        sd = {
            model: np.std(
                [result[kind].mean for result in self.results_of(model)], 0, ddof=1
            )
            for model in self.models
        }
        return pd.DataFrame(sd, index=pd.Index(self.times, name="time"))

    @fill_doc()
    def plot_grand_average(self, *, show: bool = True) -> Figure:
        """Plot the paper's Figure 2: a row of matrices and curves for each model.

        Parameters
        ----------
        %(show)s

        Returns
        -------
        %(fig)s
        """
        self._require_grand_average()
        results = self.grand_average.values()
        matrices = [r.plot_generalization for r in results if GENERALIZING.name in r]
        curves = [
            partial(r.plot, gain=False, legend=False) for r in results if r.curve_kinds
        ]
        n_matrices = bool(matrices) * (1 + bool(len(self.first.permutations)))
        return viz.plot_model_rows(matrices, n_matrices, curves, show)

    @fill_doc()
    def plot_plateaus(self, *, axes: Panels = None, show: bool = True) -> Figure:
        """Plot the paper's Figure 3: the plateaus and onsets of :meth:`onset_tests`.

        Parameters
        ----------
        %(axes)s
        %(show)s

        Returns
        -------
        %(fig)s
        """
        return viz.plot_plateaus(self.onset_tests(), axes, show)

    @fill_doc()
    def plot_participants(
        self, model: str, *, axes: Panels = None, show: bool = True
    ) -> Figure:
        """Plot the paper's Figure 4: each participant's curves, plateau and trough.

        Parameters
        ----------
        model : str
            The feature space.
        axes : list of matplotlib.axes.Axes | None
            One for each participant.
        %(show)s

        Returns
        -------
        %(fig)s
        """
        results = dict(zip(self.participants, self.results_of(model), strict=True))
        if not self.results_of(model)[0].curve_kinds:
            raise NoSuchResult("This result has no curves.")
        kinds = [kind for kind in self.first if WINDOW_KINDS[kind].latency]
        latencies = {
            name: {k: result.plateau(k, no_gain=self.no_gain).time for k in kinds}
            for name, result in results.items()
        }
        curves = {
            name: partial(r.plot, gain=False, legend=False)
            for name, r in results.items()
        }
        return viz.plot_participants(curves, latencies, model, axes, show)

    @fill_doc()
    def plot_variation(self, *, axes: Panels = None, show: bool = True) -> Figure:
        """Plot the paper's Figure 5: plateaus, their correlations, and the SD.

        Parameters
        ----------
        axes : list of matplotlib.axes.Axes | None
            Three axes.
        %(show)s

        Returns
        -------
        %(fig)s
        """
        return viz.plot_variation(
            self.plateau_model().cell_means,
            self.plateau_correlations(),
            self.between_participant_sd(),
            axes,
            show,
        )


def _drop_noise(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out the spaces, and then the participants, that do not beat chance."""
    cells = table.drop_duplicates(list({"participant", "model"} & set(table)))
    share = cells.groupby("model")["beats_chance"].mean()
    table = table[table["model"].isin(share.index[share >= 0.5])]
    if table.empty:
        who = (
            "half of the participants"
            if "participant" in table
            else "the grand average"
        )
        raise NoSuchResult(
            f"There are no plateaus to compare: no feature space beats chance in {who}."
        )
    if "participant" in table:
        table = table[table.groupby("participant")["beats_chance"].transform("any")]
    return table


def _fit(table: pd.DataFrame, unit: str) -> PlateauModel:
    try:
        return fit_plateau_model(table, unit=unit)
    except ValueError as error:  # too few plateaus, or all the same
        raise NoSuchResult(str(error)) from error
