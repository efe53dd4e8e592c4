"""Figures of feature spaces."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..features.space import FeatureSpace, check_spaces
from ..inputs import as_labels
from ..inputs.concepts import look_up_categories
from ..inputs.labels import find_labels
from .matrix import draw_concept_matrix
from .style import finish, make_axes, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_COLUMNS = 3


def plot_similarity(
    features: FeatureSpace | Mapping[str, FeatureSpace],
    *,
    concepts: Any = None,
    categories: Mapping[Any, str] | None = None,
    vlim: tuple[float, float] = (-1.0, 1.0),
    cmap: Any = "RdBu_r",
    axes: Any = None,
    show: bool = True,
) -> "Figure":
    """Plot the cosine similarity of every pair of concepts (the paper's Figure 7).

    Parameters
    ----------
    features : FeatureSpace | dict of FeatureSpace
        The spaces, one a panel. The similarity is ``1 - features.rdm()``.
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
    panels = []
    for space in spaces.values():
        labels = space.labels if concepts is None else as_labels(concepts)
        known = categories or _borrow_categories(space, spaces)
        groups = None if known is None else look_up_categories(labels, known)
        panels.append((1 - space.rdm(labels), labels, groups))
    n_rows = 1 if axes is not None else math.ceil(len(spaces) / _MAX_COLUMNS)
    fig, grid = make_axes(axes, n_rows, math.ceil(len(spaces) / n_rows), (4.2, 4.2))
    for ax, name, panel in zip(grid.flat, spaces, panels, strict=False):
        image = draw_concept_matrix(ax, *panel, cmap=cmap, vmin=vlim[0], vmax=vlim[1])
        if name is not None:
            ax.set_title(plain(name))
    for ax in grid.flat[len(spaces) :]:
        ax.set_axis_off()
    fig.colorbar(image, ax=grid, label="Cosine similarity", shrink=0.8 / n_rows)
    return finish(fig, show)


def _borrow_categories(
    space: FeatureSpace, spaces: dict[Any, FeatureSpace]
) -> dict[Any, str] | None:
    """Get a space's categories, or another's, so that panels share one order."""
    for other in (space, *spaces.values()):
        if other.categories and (find_labels(space.labels, other.labels) >= 0).all():
            return other.categories
    return None
