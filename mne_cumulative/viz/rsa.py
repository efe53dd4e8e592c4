"""Grids of RDMs and of source maps over windows, and RSA time courses."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import TriMesh
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import squareform
from scipy.stats import rankdata

from .decoding import share_legend
from .matrix import draw_concept_matrix
from .style import WINDOW_COLORS, finish, make_axes, plain

AxesGrid: TypeAlias = Axes | Sequence[Axes] | np.ndarray | None

# The direction towards the viewer, and up, for the left hemisphere (x right, y front).
_VIEWS = {
    "lateral": ((-1, 0, 0), (0, 0, 1)),
    "medial": ((1, 0, 0), (0, 0, 1)),
    "caudal": ((0, -1, 0), (0, 0, 1)),
    "rostral": ((0, 1, 0), (0, 0, 1)),
    "dorsal": ((0, 0, 1), (0, 1, 0)),
    "ventral": ((0, 0, -1), (0, 1, 0)),
}
_MAX_PIXELS = 420  # along the longer side of a projection


def plot_rdm_grid(
    rdms: Mapping[str, np.ndarray],
    spans: Mapping[str, np.ndarray],
    concepts: np.ndarray,
    categories: np.ndarray | None,
    *,
    scale: str,
    distance: str,
    axes: AxesGrid = None,
    show: bool = True,
) -> Figure:
    """Draw condensed RDMs (n_shown, n_pairs), one row and scale a kind of window.

    ``spans`` has each window's start and end, shape (n_shown, 2).
    """
    labels = dict(percentile="Distance (percentile)", distance=f"Distance ({distance})")
    if scale not in labels:
        raise ValueError(f"scale must be in {tuple(labels)}, got {scale!r}.")
    n_shown = len(next(iter(rdms.values())))
    fig, grid = make_axes(axes, len(rdms), n_shown, (2.0, 2.6))
    if axes is None:
        fig.set_figwidth(fig.get_figwidth() + 1.8)
    for row, (kind, matrices) in zip(grid, rdms.items(), strict=True):
        finite = matrices[np.isfinite(matrices)]
        vmin, vmax = (finite.min(), finite.max()) if finite.size else (0, 2)
        if scale == "percentile":
            counts = np.isfinite(matrices).sum(axis=1, keepdims=True)
            ranks = rankdata(matrices, axis=1, nan_policy="omit")
            matrices, vmin, vmax = 100 * (ranks - 0.5) / counts, 0, 100
        for ax, rdm, span in zip(row, matrices, spans[kind], strict=True):
            square = squareform(rdm)
            np.fill_diagonal(square, np.nan)
            image = draw_concept_matrix(
                ax, square, concepts, categories, vmin=vmin, vmax=vmax
            )
            ax.set_title(_span_title(span), fontsize="medium")
            if ax is not row[0]:
                ax.set_yticks([])
            if row[0] is not grid[-1, 0]:
                ax.set_xticks([])
        row[0].set_ylabel(kind.capitalize())
        bar = row[-1].inset_axes([1.06, 0, 0.06, 1])
        fig.colorbar(image, cax=bar, label=labels[scale])
    return finish(fig, show)


def plot_rsa_curves(
    scores: Mapping[str, Mapping[str, np.ndarray]],
    times: np.ndarray,
    *,
    label: str,
    axes: AxesGrid = None,
    show: bool = True,
) -> Figure:
    """Draw ``scores[model][kind]`` over time, with one panel a model."""
    size = (5.5, 3.6) if len(scores) == 1 else (2.4, 3.2)
    fig, grid = make_axes(axes, 1, len(scores), size, sharey=True)
    ms, marker = 1000 * times, "o" if len(times) == 1 else None
    for ax, (model, curves) in zip(grid[0], scores.items(), strict=True):
        ax.axhline(0, color="0.6", lw=0.8)
        for kind, curve in curves.items():
            ax.plot(ms, curve, color=WINDOW_COLORS[kind], marker=marker, label=kind)
        ax.set(title=plain(model), xlabel="End of window (ms)")
        ax.spines[["top", "right"]].set_visible(False)
    return _finish_curves(fig, grid[0, 0], label, axes is None, show)


def plot_group_curves(
    table: pd.DataFrame, label: str, *, axes: AxesGrid = None, show: bool = True
) -> Figure:
    """Draw `SensorRSATest.to_data_frame`, with one panel a kind of window."""
    kinds = table.groupby("window", sort=False)
    fig, grid = make_axes(axes, 1, len(kinds), (4.0, 3.4), sharey=True)
    for ax, (kind, rows) in zip(grid[0], kinds, strict=True):
        ms, color = 1000 * rows["time"], WINDOW_COLORS[kind]
        mean, sem = rows["score"], rows["sem"]
        ax.axhline(0, color="0.6", lw=0.8)
        if rows["ceiling_low"].notna().any():
            ceiling = rows["ceiling_low"], rows["ceiling_high"]
            ax.fill_between(ms, *ceiling, color="0.88", lw=0, label="noise ceiling")
        ax.fill_between(ms, mean - sem, mean + sem, color=color, alpha=0.3, lw=0)
        marker = "o" if len(ms) == 1 else None
        ax.plot(ms, mean, color=color, marker=marker, label=f"{kind}, mean ± SEM")
        if (marked := ms[rows["significant"]]).size:
            style = dict(ms=3, transform=ax.get_xaxis_transform(), label="significant")
            ax.plot(marked, np.full(len(marked), 0.02), "ks", **style)
        ax.set(title=kind.capitalize(), xlabel="End of window (ms)", ymargin=0.08)
        ax.spines[["top", "right"]].set_visible(False)
    return _finish_curves(fig, grid[0, 0], label, axes is None, show)


def _finish_curves(
    fig: Figure, first: Axes, label: str, own: bool, show: bool
) -> Figure:
    first.set_ylabel(label)
    if own:
        share_legend(fig)
    else:
        first.legend(frameon=False)
    return finish(fig, show)


def plot_source_maps(
    maps: Mapping[str, np.ndarray],
    spans: Mapping[str, np.ndarray],
    positions: np.ndarray,
    triangles: np.ndarray,
    hemispheres: np.ndarray,
    *,
    views: str | Sequence[str] | None = None,
    vmax: float | None = None,
    inflate: bool = True,
    label: str = "",
    axes: AxesGrid = None,
    show: bool = True,
) -> Figure:
    """Draw maps (n_sources, n_shown), grey where NaN, in rows by kind and view.

    Sources without triangles are drawn as projections of their largest magnitude.
    """
    if views is None:
        views = ("lateral", "medial", "caudal")
        views = views if len(triangles) else ("lateral", "caudal", "dorsal")
    views = [views] if isinstance(views, str) else list(views)
    if not views or not set(views) <= set(_VIEWS):
        raise ValueError(f"views must be one or more of {tuple(_VIEWS)}, got {views}.")
    if vmax is None:
        vmax = max(np.nan_to_num(abs(values)).max() for values in maps.values()) or 1.0
    if not vmax > 0:
        raise ValueError(f"vmax must be positive, got {vmax}.")
    colors = ScalarMappable(Normalize(-vmax, vmax), "RdBu_r")

    seen: Mapping[str, _SurfaceView | _Projection]
    if len(triangles):
        points, grey = _inflate(positions, triangles, inflate)
        seen = {
            view: _SurfaceView(_turn(points, hemispheres, view), triangles, grey)
            for view in views
        }
    else:
        seen = {view: _Projection(positions @ _axes(view)) for view in views}

    rows = [(kind, view) for kind in maps for view in seen]
    n_shown = next(iter(maps.values())).shape[1]
    heights = np.clip([2.2 * seen[view].aspect for _, view in rows], 0.5, 1.3)
    size = (2.2, heights.mean() + 0.2)
    fig, grid = make_axes(axes, len(rows), n_shown, size, height_ratios=heights)
    if axes is None:
        fig.set_size_inches(fig.get_size_inches() + (1.4, 0.3))
    for row, (kind, view) in zip(grid, rows, strict=True):
        for ax, values, span in zip(row, maps[kind].T, spans[kind], strict=True):
            seen[view].draw(ax, values, colors)
            ax.set_axis_off()
            if view == views[0]:
                ax.set_title(_span_title(span), fontsize="medium")
        if len(triangles) or view not in ("lateral", "medial"):
            _mark_sides(row[0], view)
        row[0].annotate(
            f"{kind.capitalize()}\n{view}",
            (0, 0.5),
            (-5, 0),
            xycoords=(grid[0, 0], row[0]),
            textcoords="offset points",
            ha="right",
            va="center",
            fontsize="small",
            annotation_clip=False,
        )
    shrink = min(1.0, 2.5 / len(rows))
    # The layout measures the bar once for each of its axes; two corners span them all.
    beside = grid if axes is not None or grid.size == 1 else grid.flat[[0, -1]]
    fig.colorbar(
        colors, ax=beside, label=plain(label), shrink=shrink, pad=0.015, panchor=False
    )
    return finish(fig, show)


def _span_title(span: np.ndarray) -> str:
    start, end = span * 1e3
    return f"{start:g} to {end:g} ms"


def _mark_sides(ax: Axes, view: str) -> None:
    sides = "RL" if _axes(view)[0, 0] < 0 else "LR"
    for x, align, side in zip((0, 1), ("left", "right"), sides, strict=True):
        ax.text(x, 1, side, transform=ax.transAxes, ha=align, va="top", size="x-small")


def _axes(view: str) -> np.ndarray:
    """Return the matrix that turns positions into (right, up, towards the viewer)."""
    towards, up = _VIEWS[view]
    return np.column_stack([np.cross(up, towards), up, towards])


def _turn(points: np.ndarray, hemispheres: np.ndarray, view: str) -> np.ndarray:
    """Turn both hemispheres to the viewer; from the side, lay them left and right."""
    if view not in ("lateral", "medial"):
        return points @ _axes(view)
    turned, left = np.empty_like(points), 0.0
    for hemisphere in np.unique(hemispheres):
        own = hemispheres == hemisphere
        seen = points[own] @ _axes(view)
        if hemisphere:
            seen *= (-1, 1, -1)
        seen[:, 0] += left - seen[:, 0].min()
        turned[own], left = seen, seen[:, 0].max() + 0.05 * np.ptp(seen[:, 0])
    return turned


def _inflate(
    positions: np.ndarray, triangles: np.ndarray, inflate: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions to draw, and a grey that is darker in the sulci."""
    n_points = len(positions)
    edges = triangles[:, [0, 1, 1, 2, 2, 0, 1, 0, 2, 1, 0, 2]].reshape(-1, 2)
    graph = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), (n_points,) * 2)
    graph = graph + sparse.eye_array(n_points)
    average = sparse.diags_array(1 / graph.sum(axis=1)) @ graph
    smooth = positions
    # A step spreads over one edge, so this smooths any mesh over the same distance.
    for _ in range(max(1, n_points // 300)):
        smooth = average @ smooth
    height = ((positions - smooth) * _normals(smooth, triangles)).sum(axis=1)
    grey = 0.72 + 0.1 * np.tanh((height - np.median(height)) / (height.std() or 1))
    return smooth if inflate else positions, grey


def _normals(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    a, b, c = points[triangles.T]
    normals = np.zeros_like(points)
    np.add.at(normals, triangles.T, np.cross(b - a, c - a))
    return normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)


class _SurfaceView:
    """A lit mesh, whose triangles matplotlib shades from the back to the front.

    nilearn's ``plot_surf`` cannot draw in the plain axes that users pass. For a grid
    of 36 maps it also takes twice the time, and eight times the space in a PDF.
    """

    def __init__(self, points: np.ndarray, triangles: np.ndarray, grey: np.ndarray):
        order = np.argsort(points[triangles, 2].sum(axis=1))
        self._mesh = Triangulation(points[:, 0], points[:, 1], triangles[order])
        self._grey = grey[:, np.newaxis]
        self._light = 0.55 + 0.45 * abs(_normals(points, triangles)[:, 2:])
        self._limits = np.array([points.min(axis=0), points.max(axis=0)]).T[:2]
        self.aspect = np.ptp(points[:, 1]) / np.ptp(points[:, 0])

    def draw(self, ax: Axes, values: np.ndarray, colors: ScalarMappable) -> None:
        """Draw one map."""
        rgba = np.ones((len(values), 4))
        missing = np.isnan(values)[:, np.newaxis]
        rgb = np.where(missing, self._grey, colors.to_rgba(values)[:, :3])
        rgba[:, :3] = rgb * self._light
        shaded = TriMesh(self._mesh, facecolors=rgba, rasterized=True, in_layout=False)
        ax.add_collection(shaded, autolim=False)
        ax.set(xlim=self._limits[0], ylim=self._limits[1], aspect="equal")


class _Projection:
    """A view through a cloud of sources, showing the largest magnitude in line."""

    def __init__(self, points: np.ndarray):
        spacing = np.median(KDTree(points).query(points, k=2)[0][:, 1])
        spacing = max(spacing, np.ptp(points) / _MAX_PIXELS)
        x, y = np.round((points - points.min(axis=0)) / spacing).astype(int).T[:2]
        self._shape = (y.max() + 1, x.max() + 1)
        self._pixels = (y.max() - y, x)
        self.aspect = self._shape[0] / self._shape[1]

    def draw(self, ax: Axes, values: np.ndarray, colors: ScalarMappable) -> None:
        """Draw one map."""
        high, low = np.full((2, *self._shape), np.nan)
        np.fmax.at(high, self._pixels, values)
        np.fmin.at(low, self._pixels, values)
        largest = np.where(high >= -low, high, low)
        image = np.zeros((*self._shape, 4), np.uint8)
        image[self._pixels] = (190, 190, 190, 255)
        shown = np.isfinite(largest)
        image[shown] = colors.to_rgba(largest[shown], bytes=True)
        ax.imshow(image)
