"""The dimensions' time courses, in order of arrival."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .decoding import share_legend
from .style import finish, make_axes, plain

_ROW = 1.3  # from one dimension's zero to the next, in heights of a curve
_ROW_INCHES, _BELOW_INCHES = 0.55, 3.2
_LONGEST_LABEL = 28  # characters


def plot_arrivals(
    times: np.ndarray,
    bin_width: float,
    energy: np.ndarray,
    errors: np.ndarray,
    peaks: np.ndarray,
    onsets: np.ndarray,
    intervals: np.ndarray,
    *,
    ends: Sequence[tuple[str, str]],
    title: str,
    draw_below: Callable[..., object] | None,
    axes: Axes | Sequence[Axes] | None,
    show: bool,
) -> Figure:
    """Draw a row for each dimension, above what ``draw_below(axes=, legend=)`` draws.

    ``energy`` and its ``errors`` are (n_dimensions, n_times); each row has its scale.
    ``ends`` names the concepts at the two ends of each dimension.
    """
    n_dimensions = len(onsets)
    heights = [_ROW_INCHES * max(n_dimensions, 2)]
    if draw_below is not None:
        heights.append(_BELOW_INCHES)
    size = 7.4, (sum(heights) + 1.1) / len(heights)
    fig, panels = make_axes(axes, len(heights), size=size, height_ratios=heights)
    ax = panels[0, 0]

    middles = 1000 * (times - bin_width / 2)
    zeros = -_ROW * np.arange(n_dimensions)
    scales = (energy + errors).max(axis=1)
    halves = zeros + peaks / scales / 2
    colors = colormaps["viridis"](np.linspace(0, 0.75, n_dimensions))
    for row, (zero, color) in enumerate(zip(zeros, colors, strict=True)):
        curve, error = zero + energy[row] / scales[row], errors[row] / scales[row]
        ax.axhline(zero, color="0.8", lw=0.6)
        ax.fill_between(middles, curve - error, curve + error, fc=color, alpha=0.2)
        ax.plot(middles, curve, color=color, marker="o" if len(times) == 1 else "")
    ax.errorbar(
        1000 * onsets,
        halves,
        xerr=1000 * np.abs(intervals.T - onsets),
        fmt="o",
        color="black",
        ms=4,
        lw=1,
        capsize=2,
    )
    labels = ["\nvs ".join(plain(_shorten(end)) for end in pair) for pair in ends]
    ax.set_yticks(zeros + 0.4, labels, fontsize=8)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.set(xlabel="Time (ms)", xlim=1000 * (times[[0, -1]] - [bin_width, 0]))
    ax.set_title(plain(title))
    if n_dimensions:
        ax.set_ylabel("Energy, with onset\nand 95% interval")
    else:
        text = "No dimension could be timed"
        ax.text(0.5, 0.5, text, color="0.35", ha="center", transform=ax.transAxes)

    if draw_below is not None:
        below = panels[1, 0]
        draw_below(axes=below, legend=axes is not None)
        if axes is None:
            share_legend(fig, n_columns=3)
        for onset, color in zip(1000 * onsets, colors, strict=True):
            below.axvline(onset, color=color, ls=":", lw=1, zorder=0)
        limits = np.array([ax.get_xlim(), below.dataLim.intervalx])
        ax.set(xlabel="", xlim=(limits.min(), limits.max()))
        below.set(title="", xlim=ax.get_xlim())
    return finish(fig, show)


def _shorten(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
