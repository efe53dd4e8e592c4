"""The result of `decode` and `decode_trials`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ... import stats
from ..._docs import fill_doc
from ..._files import PathLike, read_hdf5, write_hdf5
from ..._options import check_choice
from ...inputs import (
    CUMULATIVE,
    GENERALIZING,
    SLIDING,
    WINDOW_KINDS,
    counted,
    curve_kinds,
    list_labels,
)
from ...stats import Latency
from ...viz import decoding as viz
from ..engine import Scoring
from ..engine.fold_scores import FoldScoring
from .checks import describe_failures
from .curves import (
    Contrast,
    InformationTest,
    WindowResult,
    find_scoring,
    significance_marks,
)
from .files import FORMAT_VERSION, from_content, to_content


@dataclass(frozen=True, eq=False, repr=False)
class DecodingResult(Mapping[str, WindowResult]):
    """Decoding scores over time, with their tests.

    Index it by window kind, as in ``result["cumulative"]``.

    From :func:`decode_trials`, scores have a row for each fold. ``concepts`` then
    numbers the folds, ``baseline`` is chance, and ``n_trials`` counts each fold's test
    trials. ``folds`` and ``permutations`` index ``target``.

    Attributes
    ----------
    windows : dict of WindowResult
        The scores of each window kind.
    contrasts : dict of Contrast
        Cumulative windows against ``"sliding"`` and ``"average"`` ones.
    concepts : ndarray, shape (n_concepts,)
        The tested concepts.
    times : ndarray, shape (n_times,)
        Each window's end, in seconds.
    baseline : ndarray, shape (n_concepts,)
        The score for predicting the training concepts' mean.
    permutations : ndarray, shape (n_permutations, n_concepts)
        Row ``p`` pairs concept ``i``'s brain data with the features of concept
        ``permutations[p, i]``.
    folds : list of ndarray
        The indices of each fold's held-out concepts.
    n_trials : ndarray, shape (n_concepts,)
        How many trials were averaged.
    ch_names : list of str
        The channels used.
    settings : dict
        The settings, the seed and the software versions.
    checks : dict of InformationTest
        Tests that should find nothing: ``"before stimulus"`` for information in the
        200 ms before it, and ``"trial order"`` for similar concepts that sit close
        together in the recording. Each is there if the data allow it.
    targets : ndarray, shape (n_concepts, n_dimensions) | None
        With ``keep_predictions=True``, each concept's features, scaled as in the fold
        that held it out.
    target : ndarray, shape (n_rows,) | None
        From :func:`decode_trials`, the class or number of each trial or pseudo-trial.
        ``settings["target_kind"]`` says which it is.
    groups : ndarray, shape (n_rows,) | None
        Likewise, their groups.
    trial_rows : ndarray, shape (n_trials,) | None
        Each trial's index in ``target``, or -1 if it was left out for its size.
    """

    windows: dict[str, WindowResult]
    contrasts: dict[str, Contrast]
    concepts: np.ndarray
    times: np.ndarray
    baseline: np.ndarray
    permutations: np.ndarray
    folds: list[np.ndarray]
    n_trials: np.ndarray
    ch_names: list[str]
    settings: dict[str, Any]
    checks: dict[str, InformationTest] = field(default_factory=dict)
    targets: np.ndarray | None = None
    target: np.ndarray | None = None
    groups: np.ndarray | None = None
    trial_rows: np.ndarray | None = None

    def __getitem__(self, kind: str) -> WindowResult:
        if kind not in self.windows:
            raise KeyError(
                f"This result has the windows {tuple(self.windows)}; add {kind!r} to "
                "windows when decoding."
            )
        return self.windows[kind]

    def __iter__(self) -> Iterator[str]:
        return iter(self.windows)

    def __len__(self) -> int:
        return len(self.windows)

    def __repr__(self) -> str:
        return (
            f"<DecodingResult | {counted(len(self.concepts), self._row)}, "
            f"{len(self.times)} windows ({', '.join(self)}), "
            f"{len(self.permutations)} permutations>"
        )

    def _repr_html_(self) -> str:
        return pd.Series(self.summary()).to_frame().to_html(header=False)

    @property
    def by_fold(self) -> bool:
        """Whether the scores are those of folds of single trials, not of concepts."""
        return self.target is not None

    @property
    def _row(self) -> str:
        return "fold" if self.by_fold else "concept"

    @property
    def scoring(self) -> Scoring | FoldScoring:
        """The score, with its direction and label."""
        return find_scoring(self.settings["scoring"], self.by_fold)

    @property
    def curve_kinds(self) -> list[str]:
        """The window kinds that have a curve, and not a matrix."""
        return curve_kinds(self)

    @property
    def failed_checks(self) -> dict[str, str]:
        """For each check with p of 0.01 or less, what is wrong and the remedy."""
        return describe_failures(self.checks, self.by_fold)

    def summary(self) -> dict[str, str]:
        """Describe the data and the main findings.

        Returns
        -------
        summary : dict
            Short texts, by heading.
        """
        span = stats.format_ranges([(self.times[0], self.times[-1])])
        summary = {f"Failed check: {k}": text for k, text in self.failed_checks.items()}
        settings = self.settings
        if self.by_fold:
            kind = settings["target_kind"]
            if settings["classes"]:
                kind += f": {list_labels(settings['classes'])}"
            summary["Target"] = f"{settings['target']} ({kind})"
            summary["Trials"] = f"{settings['n_trials']} ({settings['cv']})"
        else:
            summary["Concepts"] = f"{len(self.concepts)} ({settings['cv']})"
        summary |= {
            "Channels": str(len(self.ch_names)),
            "Windows": f"{len(self.times)}, ending at {span}",
            "Score": f"{self.scoring.label}; baseline {self.baseline.mean():.4f}",
            "Permutations": f"{len(self.permutations)} (seed {settings['seed']})",
        }
        for kind in self.curve_kinds:
            mean, gain = self[kind].mean, self[kind].gain.mean(axis=0)
            best = np.argmax(gain)
            summary[f"Best {kind}"] = (
                f"{mean[best]:.4f} at {1000 * self.times[best]:g} ms"
                + ("" if self.by_fold else f" (gain {gain[best]:.1f}%)")
            )
        if len(self.permutations):
            for test, text in self.significant_ranges()["text"].items():
                summary[str(test).capitalize()] = text
            if CUMULATIVE.name in self:
                summary["Plateau"] = str(self.plateau())
            if GENERALIZING.name in self:
                onset = self.generalization_onset()
                text = "none" if np.isnan(onset) else f"{1000 * onset:g} ms"
                summary["Generalization onset"] = text
        return summary

    def with_correction(self, correction: str) -> "DecodingResult":
        """Return the same result with another correction; nothing is refitted.

        Parameters
        ----------
        correction : "fdr" | "max" | "cluster"
            See :func:`correct_pvalues`.

        Returns
        -------
        result : DecodingResult
            A result that shares this one's arrays.
        """
        check_choice("correction", correction, stats.CORRECTIONS)
        windows = {
            kind: replace(
                window,
                correction=correction,
                information=window.information
                and replace(window.information, correction=correction),
            )
            for kind, window in self.items()
        }
        return replace(
            self,
            windows=windows,
            contrasts={
                k: replace(v, correction=correction) for k, v in self.contrasts.items()
            },
            settings={**self.settings, "correction": correction},
        )

    @fill_doc()
    def significant_ranges(self, alpha: float = 0.05) -> pd.DataFrame:
        """List when each test is significant, after correction.

        Parameters
        ----------
        alpha : float
            The significance level.

        Returns
        -------
        table : pandas.DataFrame
            One row a test. ``ranges`` has the first and last window of each run, in
            seconds, and ``text`` the same as in "140-760 ms". Where more permutations
            could make a test significant, ``text`` says "undecided", and
            ``permutations_needed`` how many.
        """
        self._require_permutations()
        marks, needed = significance_marks(self.windows, self.contrasts, alpha)
        if GENERALIZING.name in self:
            test, claim = self[GENERALIZING.name].test, "generalizes to another window"
            cells = test.pvalues_corrected < alpha
            np.fill_diagonal(cells, False)
            marks[claim], needed[claim] = (
                cells.sum(axis=1) > 0,
                test.permutations_needed(alpha),
            )
        return stats.ranges_table(marks, needed, self.times)

    def _require_permutations(self) -> None:
        if not len(self.permutations):
            raise ValueError("Nothing was tested: decode with n_permutations above 0.")

    def _curve(self, kind: str) -> WindowResult:
        if kind in self and WINDOW_KINDS[kind].generalizes:
            raise ValueError(
                "Only curves have plateaus, not the generalization matrix."
            )
        return self[kind]

    def _plateaus(self, kind: str, threshold: float, no_gain: str) -> np.ndarray:
        losses = -self.scoring.tail * self._curve(kind).scores
        return stats.find_plateau(
            losses, self.times, threshold=threshold, no_gain=no_gain
        )

    def plateau_table(
        self, *, threshold: float = 0.05, no_gain: str = "nan"
    ) -> pd.DataFrame:
        """Find each concept's plateau and trough, as the paper did.

        Parameters
        ----------
        threshold, no_gain : float, str
            See :func:`find_plateau`.

        Returns
        -------
        table : pandas.DataFrame
            ``concept``, then ``plateau`` (cumulative windows) and ``trough``
            (sliding ones) in seconds. Noise has these too; see :meth:`plateau`.
        """
        latencies = {
            latency: self._plateaus(kind, threshold, no_gain)
            for kind in reversed(WINDOW_KINDS)
            if kind in self and (latency := WINDOW_KINDS[kind].latency)
        }
        return pd.DataFrame({self._row: self.concepts, **latencies})

    def plateau(
        self,
        kind: str = CUMULATIVE.name,
        *,
        alpha: float = 0.05,
        threshold: float = 0.05,
        no_gain: str | None = None,
    ) -> Latency:
        """Find when the mean curve has made nearly all of its improvement.

        That is when more data stop helping this decoder. It does not show that
        information was still arriving; :func:`find_arrivals` tests that.

        Parameters
        ----------
        kind : str
            The curve.
        alpha : float
            The plateau is never before the first window that beats chance at this
            level, after correction. Without such a window there is none.
        threshold : float
            See :func:`find_plateau`.
        no_gain : "nan" | "first" | None
            If given, the result is the paper's measure: the mean of the concepts' own
            plateaus, which drifts with ``tmax``. See :func:`find_plateau`. With
            ``paper=True`` in the settings, None is ``"first"``.

        Returns
        -------
        plateau : Latency
            With a bootstrap interval, or the reason why there is none, such as a curve
            that is still improving at ``tmax``. Single trials give no interval, as
            folds are no independent samples.
        """
        window = self._curve(kind)
        no_gain = no_gain or ("first" if self.settings["paper"] else None)
        if no_gain and self.by_fold:
            raise ValueError("no_gain is for the plateaus of concepts, not of folds.")
        significant = window.test.pvalues_corrected < alpha
        if not len(self.permutations):
            reason = "not tested against chance, as n_permutations=0"
        elif needed := window.test.permutations_needed(alpha):
            reason = f"the test is undecided, and needs at least {needed} permutations"
        elif not significant.any():
            reason = f"{kind} decoding never beats chance after correction"
        elif no_gain is None:
            onset = int(significant.argmax())
            found = stats.mean_plateau(window.gain, self.times, onset, threshold)
            return replace(found, low=np.nan, high=np.nan) if self.by_fold else found
        elif np.isnan(plateaus := self._plateaus(kind, threshold, no_gain)).all():
            reason = "no concept improves on the first window"
        else:
            return Latency(
                *stats.bootstrap_mean(plateaus), int(np.isnan(plateaus).sum())
            )
        return Latency(np.nan, np.nan, np.nan, reason=reason)

    def trough(self, **kwargs: Any) -> Latency:
        """Apply :meth:`plateau` to the sliding curve.

        Parameters
        ----------
        **kwargs
            As in :meth:`plateau`.

        Returns
        -------
        trough : Latency
            When the sliding curve is nearly at its best.
        """
        return self.plateau(SLIDING.name, **kwargs)

    @fill_doc()
    def generalization_onset(self, alpha: float = 0.05, *, min_run: int = 3) -> float:
        """Find when decoders start to generalize to the neighbouring window.

        Parameters
        ----------
        %(level)s
        min_run : int
            See :func:`mne_cumulative.generalization_onset`.

        Returns
        -------
        onset : float
            In seconds, or NaN.
        """
        self._require_permutations()
        significant = self[GENERALIZING.name].test.pvalues_corrected < alpha
        return float(
            stats.generalization_onset(significant, self.times, min_run=min_run)
        )

    def to_data_frame(self, *, average: bool = False) -> pd.DataFrame:
        """Export the scores as a tidy table.

        Parameters
        ----------
        average : bool
            Whether to average over concepts, and add the standard errors ``sem`` and
            ``gain_sem``.

        Returns
        -------
        table : pandas.DataFrame
            ``window``, ``concept`` (or ``fold``), ``time``, ``test_time`` (if
            generalizing), ``distance`` (or ``score``), ``baseline`` and ``gain``.
            ``p`` and ``p_corrected`` are the window's ``pvalues``, and ``z``,
            ``p_information`` and ``p_information_corrected`` its information test.
        """
        name = "distance" if self.scoring.is_distance else "score"
        tables = []
        for kind, window in self.items():
            scores = window.mean[None] if average else window.scores
            concept, *time = np.indices(scores.shape).reshape(scores.ndim, -1)
            columns: dict[str, object] = {"window": kind}
            if not average:
                columns[self._row] = self.concepts[concept]
            columns["time"] = self.times[time[0]]
            if GENERALIZING.name in self:
                columns["test_time"] = self.times[time[-1]]
            columns[name] = scores.ravel()
            if average:
                columns["sem"] = window.sem.ravel()
            columns["baseline"] = (
                self.baseline.mean() if average else self.baseline[concept]
            )
            columns["gain"] = (
                window.gain.mean(axis=0) if average else window.gain
            ).ravel()
            if average:
                columns["gain_sem"] = window.gain_sem.ravel()
            columns["p"] = window.pvalues[*time]
            columns["p_corrected"] = window.pvalues_corrected[*time]
            if test := window.information:
                columns["z"] = test.z[*time]
                columns["p_information"] = test.pvalues[*time]
                columns["p_information_corrected"] = test.pvalues_corrected[*time]
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)

    @fill_doc()
    def plot(
        self,
        *,
        gain: bool | None = None,
        alpha: float = 0.05,
        legend: bool = True,
        axes: Axes | None = None,
        show: bool = True,
    ) -> Figure:
        """Plot the curves, with standard errors, baseline and significance marks.

        A result with no curves plots its generalization matrix.

        Parameters
        ----------
        gain : bool | None
            Whether to show the gain over the baseline, or else the scores themselves.
            None shows the gain for concepts, and the scores for single trials.
        %(level)s
        legend : bool
            Whether to add a legend.
        %(axes)s
        %(show)s

        Returns
        -------
        %(fig)s
        """
        if not self.curve_kinds:
            return self.plot_generalization(
                gain=gain, alpha=alpha, axes=axes, show=show
            )
        gain = not self.by_fold if gain is None else gain
        curves = {kind: self._shown(kind, gain) for kind in self.curve_kinds}
        return viz.plot_curves(
            self.times,
            curves,
            0 if gain else self.baseline.mean(),
            significance_marks(self.windows, self.contrasts, alpha)[0],
            ylabel=viz.GAIN_LABEL if gain else self.scoring.label,
            title=self.settings["name"],
            baseline_label="chance" if self.by_fold else "baseline",
            legend=legend,
            axes=axes,
            show=show,
        )

    def _shown(self, kind: str, gain: bool) -> tuple[np.ndarray, np.ndarray]:
        window = self[kind]
        if gain:
            return window.gain.mean(axis=0), window.gain_sem
        return window.mean, window.sem

    @fill_doc()
    def plot_generalization(
        self,
        *,
        gain: bool | None = None,
        alpha: float = 0.05,
        axes: Sequence[Axes] | None = None,
        show: bool = True,
    ) -> Figure:
        """Plot the generalization matrix and, beside it, its significant cells.

        Parameters
        ----------
        gain : bool | None
            As in :meth:`plot`.
        %(level)s
        axes : list of matplotlib.axes.Axes | None
            Two axes, or one if there were no permutations.
        %(show)s

        Returns
        -------
        %(fig)s
        """
        window = self[GENERALIZING.name]
        gain = not self.by_fold if gain is None else gain
        return viz.plot_generalization(
            self.times,
            self.settings["bin_width"],
            self._shown(GENERALIZING.name, gain)[0],
            0 if gain else self.baseline.mean(),
            window.test.pvalues_corrected < alpha if len(self.permutations) else None,
            lower_is_better=not gain and self.scoring.tail < 0,
            label=viz.GAIN_LABEL if gain else self.scoring.label,
            title=self.settings["name"],
            axes=axes,
            show=show,
        )

    @fill_doc()
    def save(self, fname: PathLike, *, overwrite: bool = False) -> None:
        """Save the whole result as HDF5, for :func:`read_decoding`.

        Parameters
        ----------
        fname : path-like
            The file, by convention ending in ``.h5``.
        %(overwrite)s
        """
        content = to_content(self)
        content["folds"] = np.concatenate(self.folds)
        content["fold_sizes"] = np.array([len(fold) for fold in self.folds])
        write_hdf5(fname, "decoding", FORMAT_VERSION, content, overwrite=overwrite)


def read_decoding(fname: PathLike) -> DecodingResult:
    """Read a saved decoding result.

    Parameters
    ----------
    fname : path-like
        A file from :meth:`DecodingResult.save`.

    Returns
    -------
    result : DecodingResult
        The result.
    """
    return DecodingResult(**from_content(read_hdf5(fname, "decoding", FORMAT_VERSION)))
