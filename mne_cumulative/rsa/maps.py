"""Results in source space: a participant's maps, and a group's clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ..inputs import Estimate, check_windows
from ..viz.rsa import AxesGrid, plot_source_maps
from ._base import WindowedResult, fill_rsa_doc
from .layout import SourceLayout


@dataclass(frozen=True, eq=False, repr=False)
class _Maps(WindowedResult):
    scores: dict[str, np.ndarray]
    layout: SourceLayout
    rsa_metric: str
    confound_names: list[str] = field(default_factory=list, kw_only=True)

    @property
    def windows(self) -> tuple[str, ...]:
        """The kinds of window in the result."""
        return tuple(self.scores)

    def _estimate(self, data: np.ndarray) -> Estimate:
        return self.layout.estimate(data, self.times[0], self.bin_width)

    def _shown(self, kind: str) -> np.ndarray:
        """Return the values to draw, with NaN where the cortex stays grey."""
        return self.scores[kind]

    def _available(self) -> np.ndarray:
        """Return the windows from which a figure picks by default."""
        return np.arange(len(self.times))

    @fill_rsa_doc
    def plot(
        self,
        times: ArrayLike | None = None,
        *,
        windows: str | Sequence[str] | None = None,
        views: str | Sequence[str] | None = None,
        vmax: float | None = None,
        threshold: float = 0.0,
        inflate: bool = True,
        axes: AxesGrid = None,
        show: bool = True,
    ) -> Figure:
        """Draw a grid of maps, with one column a window. It needs no display.

        A group's maps show the mean score inside its significant clusters.

        Parameters
        ----------
        %(times)s
        windows : str | sequence of str | None
            The kinds of window to show. None shows all.
        views : str | sequence of str | None
            One row each, of ``"lateral"``, ``"medial"``, ``"caudal"``,
            ``"rostral"``, ``"dorsal"`` and ``"ventral"``. None gives the first
            three, or for a volume its projections from the side, back and top.
        vmax : float | None
            The end of the colour scale. None is the largest magnitude shown.
        threshold : float
            Scores of a smaller magnitude are not coloured.
        inflate : bool
            Whether to smooth the surface, which opens the sulci.
        axes : array-like of matplotlib.axes.Axes | None
            One for each kind of window, view and time, in that order.
        %(show)s

        Returns
        -------
        %(fig)s
        """
        kinds = check_windows(windows or self.windows, self.windows)
        columns = self._columns(times, self._available())
        layout, maps = self.layout, {}
        for kind in kinds:
            shown = self._shown(kind)[:, columns]
            maps[kind] = np.full((len(layout.positions), len(columns)), np.nan)
            maps[kind][layout.rows] = np.where(abs(shown) < threshold, np.nan, shown)
        return plot_source_maps(
            maps,
            {kind: self._spans(kind, columns) for kind in kinds},
            layout.positions,
            layout.triangles,
            layout.parts,
            views=views,
            vmax=vmax,
            inflate=inflate,
            label=f"RSA score ({self.rsa_metric})",
            axes=axes,
            show=show,
        )


@dataclass(frozen=True, eq=False, repr=False)
class SearchlightResult(_Maps):
    """One participant's RSA maps for one model, from `searchlight_rsa`.

    ``result["cumulative"]`` is a source estimate with one column a window.

    Attributes
    ----------
    scores : dict of ndarray, shape (n_vertices, n_times)
        The scores for each kind of window; NaN where a patch is flat.
    times : ndarray, shape (n_times,)
        Each window's end, in seconds.
    concepts : ndarray, shape (n_concepts,)
        The concepts compared.
    bin_width, spatial_radius, stc_rdm_metric, rsa_metric, confound_names
        The settings.
    """

    concepts: np.ndarray
    spatial_radius: float
    stc_rdm_metric: str

    def __getitem__(self, kind: str) -> Estimate:
        return self._estimate(self.scores[self._check_kind(kind)])

    def __repr__(self) -> str:
        return self._describe(
            f"{len(self.concepts)} concepts, {len(self.layout.rows)} vertices"
        )


@dataclass(frozen=True, eq=False, repr=False)
class ClusterResult(_Maps):
    """A group's clusters for one model, from `rsa_cluster_test`.

    ``result["cumulative"]`` is a source estimate of the mean score inside the
    significant clusters, and 0 elsewhere.

    Attributes
    ----------
    scores, t_values : dict of ndarray, shape (n_vertices, n_times)
        The mean over participants and its t value, for each kind of window. The t
        value is NaN where nothing was tested.
    cluster_ids : dict of ndarray, shape (n_vertices, n_times)
        Each point's row in ``clusters``, or -1.
    pvalues : ndarray, shape (n_clusters,)
        The p-value of each row in ``clusters``.
    times : ndarray, shape (n_times,)
        Each window's end, in seconds.
    tested : ndarray of bool, shape (n_times,)
        Which windows were tested.
    n_participants, threshold_p, alpha, n_permutations, tail, joint, correct_windows
        The settings.
    """

    t_values: dict[str, np.ndarray]
    cluster_ids: dict[str, np.ndarray]
    pvalues: np.ndarray
    tested: np.ndarray
    n_participants: int
    threshold_p: float
    alpha: float
    n_permutations: int
    tail: int
    joint: bool
    correct_windows: bool = False  # as in files of format version 1

    def __getitem__(self, kind: str) -> Estimate:
        return self._estimate(np.nan_to_num(self._shown(self._check_kind(kind))))

    def __repr__(self) -> str:
        return self._describe(
            f"{self.n_participants} participants, {(self.pvalues < self.alpha).sum()} "
            f"of {len(self.pvalues)} clusters with p < {self.alpha:g}"
        )

    def _shown(self, kind: str) -> np.ndarray:
        # The last entry serves the id -1.
        significant = np.append(self.pvalues < self.alpha, False)
        return np.where(significant[self.cluster_ids[kind]], self.scores[kind], np.nan)

    def _available(self) -> np.ndarray:
        return np.flatnonzero(self.tested)

    def mean(self, kind: str) -> Estimate:
        """Return the mean map, not masked.

        Parameters
        ----------
        kind : str
            The kind of window.

        Returns
        -------
        stc : mne.SourceEstimate | mne.VolSourceEstimate
            The mean over participants, NaN where any of them has no score.
        """
        return self._estimate(self.scores[self._check_kind(kind)])

    @property
    def clusters(self) -> pd.DataFrame:
        """All clusters, significant or not, one a row.

        The columns are ``window`` (the kind), ``tmin`` and ``tmax`` (the ends of its
        first and last window), ``n_vertices``, ``mass`` (the sum of t), ``p``,
        ``significant``, and for the largest mean score ``hemi`` (on a surface),
        ``peak_vertex``, ``peak_time`` and ``peak_score``.
        """
        points = pd.concat(map(self._points, self.windows), ignore_index=True)
        groups = points.groupby("cluster")
        table = groups.agg(
            window=("window", "first"),
            tmin=("peak_time", "min"),
            tmax=("peak_time", "max"),
            n_vertices=("row", "nunique"),
            mass=("t", "sum"),
        ).assign(p=self.pvalues, significant=self.pvalues < self.alpha)
        peaks = points.loc[groups["magnitude"].idxmax()].set_index("cluster")
        names = ["peak_vertex", "peak_time", "peak_score"]
        if self.layout.kind == "surface":
            names.insert(0, "hemi")
        return table.join(peaks[names]).reset_index(drop=True)

    def _points(self, kind: str) -> pd.DataFrame:
        """List the points of one kind of window that are in a cluster."""
        at = np.nonzero(self.cluster_ids[kind] >= 0)
        sources = self.layout.rows[at[0]]
        return pd.DataFrame(
            dict(
                cluster=self.cluster_ids[kind][at],
                window=np.full(len(sources), kind),
                row=at[0],
                t=self.t_values[kind][at],
                magnitude=abs(self.scores[kind][at]),
                hemi=np.where(self.layout.parts[sources] == 0, "lh", "rh"),
                peak_vertex=self.layout.numbers[sources],
                peak_time=self.times[at[1]],
                peak_score=self.scores[kind][at],
            )
        )
