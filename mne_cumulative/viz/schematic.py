"""The method in one picture."""

from typing import Any

import numpy as np

from .style import WINDOW_COLORS, finish, make_axes

_STEPS = (
    "Train: brain windows of all\nconcepts but one → their vectors",
    "Test on the concept left out:\nits window → a predicted vector",
    "Score: distance from the\nprediction to the true vector",
    "Repeat for every concept\nand every window",
)


def plot_method(*, axes: Any = None, show: bool = True) -> Any:
    """Draw the window kinds and the steps of decoding (the paper's Figure 1b).

    Parameters
    ----------
    axes : list of matplotlib.axes.Axes | None
        Three axes.
    show : bool
        Whether to show the figure.

    Returns
    -------
    fig : matplotlib.figure.Figure
        A diagram, with no data in it.
    """
    fig, ((*panels, steps),) = make_axes(axes, 1, 3, (3.3, 3.1))
    numbers = np.arange(1, 7)
    for ax, kind in zip(panels, ("sliding", "cumulative"), strict=True):
        starts = 20 * (numbers - 1) * (kind == "sliding")
        ax.barh(numbers, 120, height=0.7, color="0.92")
        ax.barh(numbers, 20 * numbers - starts, 0.7, starts, color=WINDOW_COLORS[kind])
        ax.vlines(20 * numbers, 0.5, 6.5, color="white", lw=1)
        ax.set(
            title=f"{kind.capitalize()} windows", xlabel="Time (ms)", ylabel="Window"
        )
        ax.set(xticks=np.arange(0, 121, 20), yticks=numbers, ylim=(6.5, 0.5))
        ax.spines[["top", "right"]].set_visible(False)
    box = dict(boxstyle="round,pad=0.4", fc="0.95", ec="0.5")
    heights = np.linspace(0.89, 0.03, len(_STEPS))
    for height, text in zip(heights, _STEPS, strict=True):
        steps.text(0.5, height, text, ha="center", va="center", bbox=box, size=9)
    for height in (heights[1:] + heights[:-1]) / 2:
        steps.text(0.5, height, "↓", ha="center", va="center")
    steps.set_title("Zero-shot decoding")
    steps.set_axis_off()
    return finish(fig, show)
