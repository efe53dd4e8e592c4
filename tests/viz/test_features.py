import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import cosine_similarity

from mne_cumulative.features import FeatureSpace
from mne_cumulative.viz.features import plot_similarity
from mne_cumulative.viz.matrix import draw_concept_matrix

VECTORS = np.random.default_rng(0).standard_normal((4, 6))


def ticks(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_panels_share_the_category_order():
    plain = FeatureSpace(VECTORS, list("abcd"))
    grouped = FeatureSpace(VECTORS, list("abcd"), categories=["y", "x", "y", "x"])
    spaces = {"$^$": plain, "b": grouped, "c": plain, "d": plain, "e": plain}
    fig = plot_similarity(spaces)
    fig.canvas.draw()
    panels = [ax for ax in fig.axes if ax.images]
    assert len(panels) == 5
    for ax in panels:
        assert ticks(ax) == ["x", "y"]
        expected = cosine_similarity(VECTORS[[1, 3, 0, 2]])
        assert_allclose(ax.images[0].get_array(), expected)


def test_chosen_concepts_in_given_axes():
    space = FeatureSpace(VECTORS, list("abcd"))
    fig, ax = plt.subplots()
    assert plot_similarity(space, concepts=["d", "a"], axes=ax) is fig
    assert ticks(ax) == ["d", "a"]
    with pytest.raises(ValueError, match="2 axes"):
        plot_similarity(dict(a=space, b=space), axes=ax)


@pytest.mark.parametrize("categories", [None, np.arange(2000) % 500])
def test_many_concepts_get_few_labels(categories):
    _, ax = plt.subplots()
    image = draw_concept_matrix(ax, np.eye(2000), np.arange(2000), categories)
    assert image.get_array().shape == (2000, 2000)
    assert 20 <= len(ticks(ax)) <= 30


def test_a_swamped_table_is_drawn_z_scored_and_says_so():
    lexical = np.array([[3, 9100], [9, 8800], [5, 40], [7, 700], [4, 52000]])
    space = FeatureSpace(lexical, list("abcde"))
    ax = plot_similarity({"lexical": space}, show=False).axes[0]
    assert ax.get_title() == "lexical\n(Euclidean distances after z-scoring)"
    rdm = space.replace(standardize=True, metric="euclidean").rdm()
    np.testing.assert_allclose(ax.images[0].get_array(), 1 - 2 * rdm / rdm.max())
