"""Figures of a group: the paper's Figures 2 to 5."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..inputs import CUMULATIVE, GENERALIZING, WINDOW_KINDS
from .decoding import share_legend
from .style import finish, make_axes, plain

Panels: TypeAlias = Axes | Sequence[Axes] | np.ndarray | None


class Draw(Protocol):
    """A result's plot method."""

    def __call__(self, *, axes: Any, show: bool) -> object:
        """Draw in ``axes``."""


_MARKERS = "osD^vP*X"
_LINES = ("-", "--", "-.", ":")


def _model_styles(models: pd.Index) -> dict[str, dict[str, Any]]:
    """Tell models apart by lightness and shape; hues are kept for window kinds."""
    from matplotlib import colormaps

    colors = colormaps["magma"](np.linspace(0.05, 0.72, len(models)))
    return {
        model: dict(color=color, marker=_MARKERS[index % 8], ls=_LINES[index % 4])
        for index, (model, color) in enumerate(zip(models, colors, strict=True))
    }


def _draw_intervals(
    ax: Axes, table: pd.DataFrame, rows: np.ndarray, **style: Any
) -> None:
    mean, low, high = 1000 * table[["mean", "low", "high"]].to_numpy().T
    ax.errorbar(mean, rows, xerr=[mean - low, high - mean], **{**style, "ls": ""})


def _label_rows(ax: Axes, names: pd.Index) -> None:
    ax.set_yticks(range(len(names)), [plain(name) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.spines[["top", "right"]].set_visible(False)


def plot_models(
    panels: Mapping[str, Draw], who: str, sharey: bool, axes: Panels, show: bool
) -> Figure:
    """Draw each model's curves in a panel."""
    n_rows = -(-len(panels) // 3) if axes is None else 1
    n_columns = -(-len(panels) // n_rows)
    size = (6.4, 4.2) if n_columns == 1 else (4.0, 3.0 + 0.6 / n_rows)
    fig, grid = make_axes(axes, n_rows, n_columns, size)
    for ax, (model, draw) in zip(grid.flat, panels.items(), strict=False):
        draw(axes=ax, show=False)
        ax.set_title(plain(model) + f": {who}" * (len(panels) == 1))
    for ax in grid.flat[len(panels) :]:
        ax.remove()
    if axes is not None:
        grid.flat[0].legend(fontsize=8, framealpha=0.8)
        return finish(fig, show)
    limits = np.array([ax.get_ylim() for ax in fig.axes])
    for index, ax in enumerate(fig.axes):
        if sharey:
            ax.set_ylim(limits.min(), limits.max())
        if index % n_columns:
            ax.set_ylabel("")
    if len(panels) > 1:
        fig.suptitle(who.capitalize())
    share_legend(fig, 3 if n_columns < 3 else 5)
    return finish(fig, show)


def plot_model_rows(
    matrices: Sequence[Draw], n_matrices: int, curves: Sequence[Draw], show: bool
) -> Figure:
    """Draw each model's ``n_matrices`` generalization matrices and curves in a row."""
    ratios = [1.0] * n_matrices + [1.6] * bool(curves)
    size = (4.3 if n_matrices else 7.0, 3.1)
    n_rows = len(curves or matrices)
    fig, axes = make_axes(None, n_rows, len(ratios), size, width_ratios=ratios)
    for row, draw in zip(axes, matrices, strict=False):
        draw(axes=row[:n_matrices], show=False)
    for row, draw in zip(axes, curves, strict=False):
        draw(axes=row[-1], show=False)
    if curves:
        share_legend(fig, 4 if n_matrices else 3)
    return finish(fig, show)


def plot_plateaus(table: pd.DataFrame, axes: Panels, show: bool) -> Figure:
    """Draw each model's mean plateau with its interval, and its onset."""
    fig, ((ax,),) = make_axes(axes, size=(6.2, 1.6 + 0.4 * len(table)))
    rows = np.arange(len(table))
    style = dict(marker="o", color=CUMULATIVE.color, capsize=3)
    _draw_intervals(ax, table, rows, label="plateau (95% CI)", **style)
    if table["onset"].notna().any():
        color = GENERALIZING.color
        ax.plot(
            1000 * table["onset"], rows, "D", color=color, label="generalization onset"
        )
    _label_rows(ax, table.index)
    ax.set_xlabel("Time (ms)")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return finish(fig, show)


def plot_participants(
    curves: Mapping[str, Draw],
    latencies: Mapping[str, Mapping[str, float]],
    model: str,
    axes: Panels,
    show: bool,
) -> Figure:
    """Draw each participant's curves, with lines at the plateau and the trough."""
    n_columns = len(curves)
    if axes is None:
        n_columns = min(4, int(np.ceil(len(curves) / np.ceil(len(curves) / 4))))
    n_rows = -(-len(curves) // n_columns)
    fig, grid = make_axes(
        axes, n_rows, n_columns, (max(3.1, 8 / n_columns), 2.5 + 0.9 / n_rows)
    )
    for index, (ax, (name, draw)) in enumerate(
        zip(grid.flat, curves.items(), strict=False)
    ):
        draw(axes=ax, show=False)
        for kind, time in latencies[name].items():
            if np.isfinite(time):
                color, label = WINDOW_KINDS[kind].color, WINDOW_KINDS[kind].latency
                ax.axvline(1000 * time, ymax=0.85, color=color, ls=":", label=label)
        ax.set_title(plain(name))
        if axes is None and index % n_columns:
            ax.set_ylabel("")
        if index + n_columns < len(curves):
            ax.set_xlabel("")
    for ax in grid.flat[len(curves) :]:
        ax.remove()
    if axes is None:
        fig.suptitle(plain(model))
        share_legend(fig)
    return finish(fig, show)


def plot_variation(
    cell_means: pd.DataFrame,
    correlations: pd.DataFrame,
    sd: pd.DataFrame,
    axes: Panels,
    show: bool,
) -> Figure:
    """Draw participants' plateaus, their correlations, and the SD over time."""
    names = cell_means.index.unique("participant")
    if axes is None:
        import matplotlib.pyplot as plt

        size = (9, max(7, 1.2 + 0.08 * len(cell_means)))
        fig, mosaic = plt.subplot_mosaic("ab;ac", figsize=size, layout="constrained")
        left, middle, right = mosaic.values()
    else:
        fig, ((left, middle, right),) = make_axes(axes, 1, 3)
    styles = _model_styles(sd.columns)
    models = correlations.index
    for index, model in enumerate(models):
        rows = np.arange(len(names)) + 0.75 * ((index + 0.5) / len(models) - 0.5)
        _draw_intervals(
            left, cell_means.xs(model, level="model"), rows, ms=4, lw=1, **styles[model]
        )
    for stripe in range(0, len(names), 2):
        left.axhspan(stripe - 0.5, stripe + 0.5, color="0.95", zorder=0)
    _label_rows(left, names)
    left.set(xlabel="Plateau (ms, 95% CI)", title="a  Plateaus")

    image = middle.imshow(correlations, cmap="RdBu_r", vmin=-1, vmax=1)
    for (row, column), r in np.ndenumerate(correlations.to_numpy()):
        color = "white" if abs(r) > 0.6 else "black"
        text = "n/a" if np.isnan(r) else f"{r:.2f}"
        middle.text(column, row, text, ha="center", va="center", color=color, size=9)
    labels = [plain(model) for model in models]
    middle.set_xticks(range(len(models)), labels, rotation=45, ha="right")
    middle.set_yticks(range(len(models)), labels)
    middle.set_title("b  Correlation of plateaus")
    fig.colorbar(image, cax=middle.inset_axes([1.04, 0, 0.05, 1]), label="Pearson's r")

    for model, style in styles.items():
        right.plot(1000 * sd.index, sd[model], markevery=[sd[model].argmax()], **style)
    lines = right.lines[-len(styles) :]
    right.set(
        xlabel="End of window (ms)",
        ylabel="SD of participants' mean scores",
        title="c  Variation, with its peak",
    )
    right.spines[["top", "right"]].set_visible(False)
    names = [plain(model) for model in styles]
    if axes is None:
        fig.legend(lines, names, loc="outside lower center", ncols=5, frameon=False)
    else:
        right.legend(lines, names, fontsize=8)
    return finish(fig, show)
