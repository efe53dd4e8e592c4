"""Decoding curves and generalization matrices."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from ..inputs import GENERALIZING, WINDOW_KINDS
from .style import WINDOW_COLORS, finish, make_axes, plain

GAIN_LABEL = "Gain over the baseline (%)"
_MARK_SPACING = 0.04  # of the axes' height


def plot_curves(
    times: np.ndarray,
    curves: Mapping[str, tuple[np.ndarray, np.ndarray]],
    baseline: float,
    marks: Mapping[str, np.ndarray],
    *,
    ylabel: str,
    title: str | None,
    legend: bool,
    axes: Axes | None,
    show: bool,
) -> Figure:
    """Draw each kind's mean and standard error, under rows of significance marks.

    ``marks`` has keys such as "cumulative beats sliding".
    """
    fig, ((ax,),) = make_axes(axes, size=(7.4, 3.8) if legend else (5, 3.6))
    ms = 1000 * times
    for kind, (mean, sem) in curves.items():
        color = WINDOW_COLORS[kind]
        ax.fill_between(ms, mean - sem, mean + sem, color=color, alpha=0.2, lw=0)
        ax.plot(ms, mean, color=color, label=kind, marker="o" if len(ms) == 1 else "")
    ax.axhline(baseline, color="0.35", ls="--", lw=1, label="baseline")
    marks = {test: marked for test, marked in marks.items() if marked.any()}
    for row, (test, marked) in enumerate(marks.items()):
        winner, _, loser = test.split()
        # A mark has the colour of the kind that wins, and the shape of what it beats.
        shape = WINDOW_KINDS[loser].marker if loser in WINDOW_KINDS else "o"
        ax.plot(
            ms[marked],
            np.full(marked.sum(), 1 - _MARK_SPACING * (row + 0.5)),
            shape,
            ms=4 if shape == "v" else 3,
            mew=0.8 if shape == "x" else 0,
            color=WINDOW_COLORS[winner],
            label=test,
            transform=ax.get_xaxis_transform(),
        )
    low, high = ax.get_ylim()
    ax.set_ylim(low, low + (high - low) / (1 - _MARK_SPACING * len(marks)))
    ax.set(xlabel="End of window (ms)", ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    if title is not None:
        ax.set_title(plain(title))
    if legend and axes is None:
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9)
    elif legend:
        ax.legend(fontsize=8, framealpha=0.8)
    return finish(fig, show)


def share_legend(fig: Figure, n_columns: int = 4) -> None:
    """Put one legend, with every label of the figure's axes, under the figure."""
    entries: dict[str, Artist] = {}
    for ax in fig.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    fig.legend(
        entries.values(),
        entries.keys(),
        loc="outside lower center",
        ncols=n_columns,
        frameon=False,
    )


def plot_generalization(
    times: np.ndarray,
    bin_width: float,
    matrix: np.ndarray,
    baseline: float,
    significant: np.ndarray | None,
    *,
    lower_is_better: bool,
    label: str,
    title: str | None,
    axes: Sequence[Axes] | None,
    show: bool,
) -> Figure:
    """Draw a (train, test) matrix about its baseline, and its significant cells."""
    panels = {"all cells": matrix}
    if significant is not None:
        panels["significant cells"] = np.where(significant, matrix, np.nan)
    fig, (row,) = make_axes(axes, 1, len(panels), size=(4.3, 3.7))
    # The gains set the scale: losses off the diagonal can be many times larger.
    gain = (baseline - matrix) if lower_is_better else (matrix - baseline)
    reach = max(gain.max(), 0.05 * np.abs(gain).max(), 1e-12)
    # Losses stay a light grey, so that only gains catch the eye.
    colors = ["0.7", "0.85", "white", GENERALIZING.color, "#4A0A35"]
    cmap = LinearSegmentedColormap.from_list("gain", colors)
    edges = 1000 * (times[[0, -1]] + [-bin_width / 2, bin_width / 2])
    for ax, (name, values) in zip(row, panels.items(), strict=True):
        image = ax.imshow(
            values,
            origin="lower",
            extent=(*edges, *edges),
            cmap=cmap.reversed() if lower_is_better else cmap,
            vmin=baseline - reach,
            vmax=baseline + reach,
            interpolation="nearest",
        )
        ax.set(
            xlabel="Test window (ms)",
            ylabel="Training window (ms)",
            title=name.capitalize() if title is None else f"{plain(title)}: {name}",
        )
    clipped = "neither" if gain.min() >= -reach else "max" if lower_is_better else "min"
    bar = fig.colorbar(image, ax=list(row), label=label, extend=clipped, pad=0.02)
    bar.ax.axhline(baseline, color="0.35", ls="--", lw=1)
    return finish(fig, show)
