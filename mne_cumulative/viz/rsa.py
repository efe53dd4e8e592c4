"""Grids of RDMs and of source maps over windows, and RSA time courses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import squareform
from scipy.stats import rankdata

from .decoding import share_legend
from .matrix import draw_concept_matrix
from .style import WINDOW_COLORS, finish, make_axes, plain

# The direction towards the viewer, and up, for the left hemisphere (x right, y front).
_VIEWS = {
    "lateral": ((-1, 0, 0), (0, 0, 1)),
    "medial": ((1, 0, 0), (0, 0, 1)),
    "caudal": ((0, -1, 0), (0, 0, 1)),
    "rostral": ((0, 1, 0), (0, 0, 1)),
    "dorsal": ((0, 0, 1), (0, 1, 0)),
    "ventral": ((0, 0, -1), (0, 1, 0)),
}
_PIXELS = 420  # along the longer side of a view of the cortex


def plot_rdm_grid(
    rdms: Mapping[str, np.ndarray],
    spans: Mapping[str, np.ndarray],
    concepts: np.ndarray,
    categories: np.ndarray | None,
    *,
    scale: str = "percentile",
    axes: Any = None,
    show: bool = True,
) -> Any:
    """Draw condensed RDMs (n_shown, n_pairs), one row and scale a kind of window.

    ``spans`` has each window's start and end, shape (n_shown, 2).
    """
    labels = dict(percentile="Distance (percentile)", distance="Distance (1 - r)")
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
    scores: Mapping[Any, Mapping[str, np.ndarray]],
    times: np.ndarray,
    *,
    label: str,
    axes: Any = None,
    show: bool = True,
) -> Any:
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
    grid[0, 0].set_ylabel(label)
    if axes is None:
        share_legend(fig)
    else:
        grid[0, 0].legend(frameon=False)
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
    axes: Any = None,
    show: bool = True,
) -> Any:
    """Draw maps (n_sources, n_shown), grey where NaN, in rows by kind and view.

    Sources without triangles are drawn as projections of their largest magnitude.
    """
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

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

    painters: list[_SurfacePainter | _ProjectionPainter]
    if len(triangles):
        points, grey = _inflate(positions, triangles, inflate)
        painters = [
            _SurfacePainter(_turn(points, hemispheres, view), triangles, grey)
            for view in views
        ]
    else:
        spacing = np.median(KDTree(positions).query(positions, k=2)[0][:, 1])
        painters = [_ProjectionPainter(positions @ _axes(v), spacing) for v in views]

    rows = [(kind, index) for kind in maps for index in range(len(views))]
    n_shown = next(iter(maps.values())).shape[1]
    ratios = [painters[index].shape[0] / painters[index].shape[1] for _, index in rows]
    heights = np.minimum(2.2 * np.array(ratios), 1.3)
    size = (2.2, heights.mean() + 0.2)
    fig, grid = make_axes(axes, len(rows), n_shown, size, height_ratios=heights)
    if axes is None:
        fig.set_size_inches(fig.get_size_inches() + (1.4, 0.3))
    for row, (kind, index) in zip(grid, rows, strict=True):
        for ax, values, span in zip(row, maps[kind].T, spans[kind], strict=True):
            ax.imshow(painters[index].paint(values, colors))
            ax.set_axis_off()
            if index == 0:
                ax.set_title(_span_title(span), fontsize="medium")
        if len(triangles) or views[index] not in ("lateral", "medial"):
            _mark_sides(row[0], views[index])
        row[0].annotate(
            f"{kind.capitalize()}\n{views[index]}",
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
    fig.colorbar(
        colors, ax=grid, label=plain(label), shrink=shrink, pad=0.015, panchor=False
    )
    return finish(fig, show)


def _span_title(span: np.ndarray) -> str:
    start, end = span * 1e3
    return f"{start:g} to {end:g} ms"


def _mark_sides(ax: Any, view: str) -> None:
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


class _SurfacePainter:
    """One view of a mesh, rasterised once so that each map is only a look-up."""

    def __init__(self, points: np.ndarray, triangles: np.ndarray, grey: np.ndarray):
        flat = points[:, :2] - points[:, :2].min(axis=0)
        flat = 2 + flat * (_PIXELS / flat.max())
        width, height = np.ceil(flat.max(axis=0)).astype(int) + 2
        triangles = triangles[np.argsort(points[triangles, 2].sum(axis=1))]
        on_top = _rasterise(flat[triangles], width, height)
        self.shape = on_top.shape
        self._pixels = np.nonzero(on_top >= 0)
        corners = triangles[on_top[self._pixels]]
        centres = np.column_stack([self._pixels[1], height - 1 - self._pixels[0]]) + 0.5
        # A corner weighs as much as the area that the pixel spans with the other two.
        x, y = (flat[corners] - centres[:, np.newaxis]).transpose(2, 0, 1)
        after, before = [1, 2, 0], [2, 0, 1]
        areas = abs(x[:, after] * y[:, before] - x[:, before] * y[:, after]) + 1e-12
        weights = areas / areas.sum(axis=1, keepdims=True)
        self._blend = sparse.csr_array(
            (weights.ravel(), corners.ravel(), 3 * np.arange(len(corners) + 1)),
            (len(corners), len(points)),
        )
        facing = abs(_normals(points, triangles)[:, 2])
        self._light = (0.55 + 0.45 * (self._blend @ facing))[:, np.newaxis]
        self._blank = np.zeros((height, width, 4), np.uint8)
        self._blank[..., :3] = 255
        self._blank[..., 3][self._pixels] = 255
        base = (self._blend @ grey)[:, np.newaxis]
        self._blank[..., :3][self._pixels] = 255 * base * self._light

    def paint(self, values: np.ndarray, colors: Any) -> np.ndarray:
        """Return the RGBA image of one map."""
        cover = self._blend @ np.isfinite(values).astype(float)
        shown = np.flatnonzero(cover > 0.4)
        blended = (self._blend @ np.nan_to_num(values))[shown] / cover[shown]
        image = self._blank.copy()
        rows, columns = (index[shown] for index in self._pixels)
        rgb = colors.to_rgba(blended, bytes=True)[:, :3]
        image[rows, columns, :3] = rgb * self._light[shown]
        return image


def _rasterise(corners: np.ndarray, width: int, height: int) -> np.ndarray:
    """Return the last triangle to cover each pixel, or -1, by drawing their numbers."""
    from matplotlib.backends.backend_agg import RendererAgg
    from matplotlib.collections import PolyCollection
    from matplotlib.figure import Figure

    digits = 256 ** np.arange(3)
    codes = (np.arange(len(corners))[:, np.newaxis] // digits % 256) / 255
    renderer = RendererAgg(width, height, 72)
    mesh = PolyCollection(corners, facecolors=codes, lw=0, antialiased=False)
    mesh.set(figure=Figure(dpi=72), snap=False, sketch_params=None, path_effects=[])
    mesh.draw(renderer)
    rgba = np.asarray(renderer.buffer_rgba())
    return np.where(rgba[..., 3] > 0, rgba[..., :3] @ digits, -1)


class _ProjectionPainter:
    """One view through a cloud of sources, showing the largest magnitude in line."""

    def __init__(self, points: np.ndarray, spacing: float):
        spacing = max(spacing, np.ptp(points) / _PIXELS)
        x, y = np.round((points - points.min(axis=0)) / spacing).astype(int).T[:2]
        self.shape = (y.max() + 1, x.max() + 1)
        self._rows, self._columns = y.max() - y, x

    def paint(self, values: np.ndarray, colors: Any) -> np.ndarray:
        """Return the RGBA image of one map."""
        pixels = self._rows, self._columns
        high, low = np.full((2, *self.shape), np.nan)
        np.fmax.at(high, pixels, values)
        np.fmin.at(low, pixels, values)
        largest = np.where(high >= -low, high, low)
        image = np.zeros((*self.shape, 4), np.uint8)
        image[pixels] = (190, 190, 190, 255)
        shown = np.isfinite(largest)
        image[shown] = colors.to_rgba(largest[shown], bytes=True)
        return image
