"""The method in one picture."""

import numpy as np
from matplotlib.figure import Figure

from .._docs import fill_doc
from ..inputs import CUMULATIVE, SLIDING
from .group import Panels
from .style import finish, make_axes

_STEPS = (
    "Train: brain windows of all\nconcepts but one → their vectors",
    "Test on the concept left out:\nits window → a predicted vector",
    "Score: distance from the\nprediction to the true vector",
    "Repeat for every concept\nand every window",
)


@fill_doc()
def plot_method(*, axes: Panels = None, show: bool = True) -> Figure:
    """Draw the window kinds and the steps of decoding (the paper's Figure 1b).

    Parameters
    ----------
    axes : list of matplotlib.axes.Axes | None
        Three axes.
    %(show)s

    Returns
    -------
    fig : matplotlib.figure.Figure
        A diagram, with no data in it.
    """
    fig, ((*panels, steps),) = make_axes(axes, 1, 3, (3.3, 3.1))
    numbers = np.arange(1, 7)
    for ax, kind in zip(panels, (SLIDING, CUMULATIVE), strict=True):
        starts = np.array([20 * kind.bins(n).start for n in range(len(numbers))])
        ax.barh(numbers, 120, height=0.7, color="0.92")
        ax.barh(numbers, 20 * numbers - starts, 0.7, starts, color=kind.color)
        ax.vlines(20 * numbers, 0.5, 6.5, color="white", lw=1)
        ax.set(
            title=f"{kind.name.capitalize()} windows",
            xlabel="Time (ms)",
            ylabel="Window",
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
