"""Figures of feature spaces."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..features import OptionError
from ..features.distances import ANGLES
from ..features.space import Categories, FeatureSpace, check_spaces
from ..inputs import Labels, as_labels, look_up_categories
from ..inputs.labels import find_labels
from .matrix import draw_concept_matrix
from .style import finish, make_axes, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.figure import Figure

_MAX_COLUMNS = 3


def plot_similarity(
    features: FeatureSpace | Mapping[str, FeatureSpace],
    *,
    concepts: Labels | None = None,
    categories: Categories | None = None,
    vlim: tuple[float, float] = (-1.0, 1.0),
    cmap: "str | Colormap" = "RdBu_r",
    axes: "Axes | Sequence[Axes] | None" = None,
    show: bool = True,
) -> "Figure":
    """Plot the similarity of every pair of concepts (the paper's Figure 7).

    Parameters
    ----------
    features : FeatureSpace | dict of FeatureSpace
        The spaces, one a panel. The similarity is ``1 - features.rdm()``; Euclidean
        and city-block distances are first scaled to a largest value of 2. A space
        in which one column swamps the rest is z-scored, and its title says so.
    concepts : array-like, shape (n_concepts,) | None
        The concepts to show, in order within each category. None shows all of each
        space's, sorted.
    categories : dict | None
        Each concept's category, by which the panels are ordered and labelled. None
        takes a space's own, or else those of another space that cover it.
    vlim : tuple of float
        The similarities at the ends of the colour scale.
    cmap : str | matplotlib.colors.Colormap
        The colour map.
    axes : matplotlib.axes.Axes | list of matplotlib.axes.Axes | None
        One for each space. None makes a new figure.
    show : bool
        Whether to show the figure.

    Returns
    -------
    fig : matplotlib.figure.Figure
        The figure.
    """
    spaces = check_spaces(features)
    panels, label = [], "Cosine similarity"
    for name, space in spaces.items():
        labels = space.labels if concepts is None else as_labels(concepts)
        known = categories or _borrow_categories(space, spaces)
        groups = None if known is None else look_up_categories(labels, known)
        similarity, note = _similarity(space, labels)
        title = "\n".join(filter(None, ["" if name is None else plain(name), note]))
        label = "Similarity" if note else label
        panels.append((title, similarity, labels, groups))
    n_rows = 1 if axes is not None else math.ceil(len(spaces) / _MAX_COLUMNS)
    fig, grid = make_axes(axes, n_rows, math.ceil(len(spaces) / n_rows), (4.2, 4.2))
    for ax, (title, similarity, labels, groups) in zip(grid.flat, panels, strict=False):
        image = draw_concept_matrix(
            ax, similarity, labels, groups, cmap=cmap, vmin=vlim[0], vmax=vlim[1]
        )
        ax.set_title(title)
    for ax in grid.flat[len(spaces) :]:
        ax.set_axis_off()
    fig.colorbar(image, ax=grid, label=label, shrink=0.8 / n_rows)
    return finish(fig, show)


def _similarity(space: FeatureSpace, labels: np.ndarray) -> tuple[np.ndarray, str]:
    """Return the similarities, and what they rest on if that is not the default."""
    try:
        rdm = space.rdm(labels)
    except OptionError:  # a report of decoding, which z-scores, must still be drawn
        metric = space.metric if space.vectors.shape[1] > 2 else "euclidean"
        return _similarity(space.replace(standardize=True, metric=metric), labels)
    if space.metric not in ANGLES:
        rdm = 2 * rdm / (rdm.max() or 1)
    usual = space.metric == "cosine" and not space.standardize
    return 1 - rdm, "" if usual else f"({space.describe_rdm()})"


def _borrow_categories(
    space: FeatureSpace, spaces: dict[Any, FeatureSpace]
) -> dict[Any, str] | None:
    """Get a space's categories, or another's, so that panels share one order."""
    for other in (space, *spaces.values()):
        if other.categories and (find_labels(space.labels, other.labels) >= 0).all():
            return other.categories
    return None
