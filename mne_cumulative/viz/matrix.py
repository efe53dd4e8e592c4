"""Draw a concept-by-concept matrix, ordered and labelled by category."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .style import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

_MAX_LABELS = 30


def draw_concept_matrix(
    ax: "Axes",
    matrix: np.ndarray,
    concepts: Sequence[Any] | np.ndarray,
    categories: Sequence[Any] | np.ndarray | None,
    **imshow_kwargs: Any,
) -> "AxesImage":
    """Draw a square matrix with each category's concepts side by side.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        The axes to draw in.
    matrix : ndarray, shape (n_concepts, n_concepts)
        The values.
    concepts : array-like, shape (n_concepts,)
        The rows' labels, shown if there are no categories.
    categories : array-like, shape (n_concepts,) | None
        Each concept's category. Categories are drawn in sorted order.
    **imshow_kwargs
        Passed to :meth:`matplotlib.axes.Axes.imshow`.

    Returns
    -------
    image : matplotlib.image.AxesImage
        The image, for a colour bar.
    """
    n_concepts = len(concepts)
    if categories is None:
        names, centres = np.asarray(concepts), np.arange(n_concepts, dtype=float)
    else:
        names, groups, sizes = np.unique(
            np.asarray(categories), return_inverse=True, return_counts=True
        )
        order = np.argsort(groups, kind="stable")
        matrix = matrix[np.ix_(order, order)]
        ends = np.cumsum(sizes) - 0.5
        centres = ends - sizes / 2
        if len(names) <= _MAX_LABELS:
            for draw_lines in (ax.hlines, ax.vlines):
                draw_lines(ends[:-1], -0.5, n_concepts - 0.5, colors="k", lw=0.4)
    # Colouring after resampling spares an RGBA copy of a large matrix.
    image = ax.imshow(matrix, **{"interpolation_stage": "data", **imshow_kwargs})
    shown: list[int] = []
    for index, centre in enumerate(centres):
        if not shown or centre - centres[shown[-1]] >= n_concepts / _MAX_LABELS:
            shown.append(index)
    labels = [plain(str(name)) for name in names[shown]]
    size = "x-small" if len(shown) > 15 else "small"
    ax.set_xticks(centres[shown], labels, rotation=90, fontsize=size)
    ax.set_yticks(centres[shown], labels, fontsize=size)
    return image
