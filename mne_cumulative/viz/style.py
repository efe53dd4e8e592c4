"""What all figures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..inputs import WINDOW_KINDS

WINDOW_COLORS = {name: kind.color for name, kind in WINDOW_KINDS.items()}


def plain(text: object) -> str:
    """Keep matplotlib from reading users' text as mathematics."""
    return str(text).replace("$", r"\$")


def make_axes(
    axes: Axes | Sequence[Axes] | np.ndarray | None,
    n_rows: int = 1,
    n_cols: int = 1,
    size: tuple[float, float] = (5.5, 3.6),
    **kwargs: Any,
) -> tuple[Figure, np.ndarray]:
    """Return a figure and its (n_rows, n_cols) axes; ``size`` is one panel's."""
    if axes is None:
        import matplotlib.pyplot as plt

        return plt.subplots(
            n_rows,
            n_cols,
            figsize=(size[0] * n_cols, size[1] * n_rows),
            layout="constrained",
            squeeze=False,
            **kwargs,
        )
    axes = np.array(axes, dtype=object)
    if axes.size != n_rows * n_cols:
        raise ValueError(f"axes must hold {n_rows * n_cols} axes, got {axes.size}.")
    return axes.flat[0].figure, axes.reshape(n_rows, n_cols)


def make_panels(count: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    """Return a new figure with ``count`` axes, in even rows of up to three."""
    n_rows = -(-count // 3)
    fig, grid = make_axes(None, n_rows, -(-count // n_rows), size)
    for spare in grid.flat[count:]:
        spare.remove()
    return fig, list(grid.flat[:count])


def finish(fig: Figure, show: bool) -> Figure:
    """Show the figure, where the backend can, and return it."""
    if show and fig.canvas.manager is not None:
        import matplotlib.pyplot as plt

        if plt.get_backend().lower() not in ("agg", "pdf", "svg", "ps"):
            plt.show()
    return fig
