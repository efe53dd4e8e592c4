"""Decoding curves and generalization matrices."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from ..inputs import GENERALIZING, WINDOW_KINDS
from .style import WINDOW_COLORS, finish, make_axes, make_panels, plain

GAIN_LABEL = "Gain over the baseline (%)"
_MARK_SPACING = 0.04  # of the axes' height
# Losses stay a light grey, so that only gains catch the eye.
_GAIN_COLORS = LinearSegmentedColormap.from_list(
    "gain", ["0.7", "0.85", "white", GENERALIZING.color, "#4A0A35"]
)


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
    baseline_label: str = "baseline",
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
    ax.axhline(baseline, color="0.35", ls="--", lw=1, label=baseline_label)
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
    gain = (baseline - matrix) if lower_is_better else (matrix - baseline)
    for ax, (name, values) in zip(row, panels.items(), strict=True):
        image = _draw_matrix(ax, times, bin_width, values, baseline, gain)
        if lower_is_better:
            image.set_cmap(_GAIN_COLORS.reversed())
        ax.set_title(name.capitalize() if title is None else f"{plain(title)}: {name}")
    clipped = "max" if lower_is_better else "min"
    extend = clipped if gain.min() < -_reach(gain) else "neither"
    bar = fig.colorbar(image, ax=list(row), label=label, extend=extend, pad=0.02)
    bar.ax.axhline(baseline, color="0.35", ls="--", lw=1)
    return finish(fig, show)


def plot_matrices(
    windows: Mapping[str, tuple[np.ndarray, float]],
    gains: Mapping[str, np.ndarray],
    significant: Mapping[str, np.ndarray],
    *,
    show: bool,
) -> Figure:
    """Draw each space's (train, test) gains, and outline the significant cells.

    ``windows`` has each space's times and bin width.
    """
    fig, panels = make_panels(len(gains), (4.3, 3.2))
    for ax, (name, gain) in zip(panels, gains.items(), strict=True):
        times, bin_width = windows[name]
        edges = 1000 * np.append(times - bin_width / 2, times[-1] + bin_width / 2)
        image = _draw_matrix(ax, times, bin_width, gain, 0, gain)
        cells = np.pad(significant[name], 1)
        rows, columns = np.diff(cells[:, 1:-1], axis=0).nonzero()
        ax.hlines(edges[rows], edges[columns], edges[columns + 1], "black", lw=0.6)
        rows, columns = np.diff(cells[1:-1], axis=1).nonzero()
        ax.vlines(edges[columns], edges[rows], edges[rows + 1], "black", lw=0.6)
        ax.set_title(plain(name))
        extend = "min" if gain.min() < -_reach(gain) else "neither"
        bar = ax.inset_axes((1.04, 0, 0.05, 1))
        fig.colorbar(image, cax=bar, label="Gain (%)", extend=extend)
    return finish(fig, show)


def _reach(gain: np.ndarray) -> float:
    """Let the gains set the scale: losses off the diagonal can be many times larger."""
    return float(max(gain.max(), 0.05 * np.abs(gain).max(), 1e-12))


def _draw_matrix(
    ax: Axes,
    times: np.ndarray,
    bin_width: float,
    values: np.ndarray,
    baseline: float,
    gain: np.ndarray,
) -> AxesImage:
    start, end = 1000 * (times[[0, -1]] + [-bin_width / 2, bin_width / 2])
    ax.set(xlabel="Test window (ms)", ylabel="Training window (ms)")
    return ax.imshow(
        values,
        origin="lower",
        extent=(start, end, start, end),
        cmap=_GAIN_COLORS,
        vmin=baseline - _reach(gain),
        vmax=baseline + _reach(gain),
        interpolation="none",
    )


def plot_participant_curves(
    times: np.ndarray, gains: Mapping[str, np.ndarray], kind: str, *, show: bool
) -> Figure:
    """Draw each space's (n_participants, n_times) gains, and their mean."""
    fig, panels = make_panels(len(gains), (5.5, 3.4) if len(gains) == 1 else (3.8, 2.8))
    color, marker = WINDOW_COLORS[kind], "o" if len(times) == 1 else ""
    for ax, (name, curves) in zip(panels, gains.items(), strict=True):
        ax.plot(1000 * times, curves.T, color=color, lw=0.7, alpha=0.4, marker=marker)
        ax.plot(1000 * times, curves.mean(axis=0), color=color, lw=2.5, marker=marker)
        ax.axhline(0, color="0.35", ls="--", lw=1)
        ax.set(title=plain(name), xlabel="End of window (ms)", ylabel=GAIN_LABEL)
        ax.spines[["top", "right"]].set_visible(False)
    return finish(fig, show)
