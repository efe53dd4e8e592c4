import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest

from mne_cumulative.rsa import searchlight_rsa, sensor_rdms
from mne_cumulative.rsa.layout import SourceLayout
from mne_cumulative.simulation import simulate_study
from mne_cumulative.viz.rsa import plot_source_maps

SPAN = {"cumulative": np.array([[0, 0.1]])}


@pytest.fixture(scope="module")
def study():
    return simulate_study(n_concepts=14, n_repeats=1, tmax=0.24, spacing="ico3", rng=0)


def red_columns(ax):
    """Return where the drawn pixels are red, from 0 at the left to 1 at the right."""
    ax.figure.canvas.draw()
    left, bottom, right, top = np.round(ax.bbox.extents).astype(int)
    image = np.asarray(ax.figure.canvas.buffer_rgba(), dtype=int)[::-1]
    image = image[bottom:top, left:right]
    return np.nonzero(image[..., 0] > image[..., 2] + 20)[1] / image.shape[1]


@pytest.mark.parametrize("inflate", [True, False])
def test_left_medial_occipital_cortex_is_drawn_where_it_is(study, inflate):
    layout = SourceLayout.from_src(study.src)
    near = np.linalg.norm(layout.positions - (-0.005, -0.085, 0), axis=1) < 0.015
    values = np.where(near & (layout.parts == 0), 1.0, np.nan)[:, None]
    fig = plot_source_maps(
        {"cumulative": values},
        SPAN,
        layout.positions,
        layout.triangles,
        layout.parts,
        views=["medial", "caudal", "ventral", "rostral"],
        inflate=inflate,
    )
    medial, caudal, ventral, rostral = map(red_columns, fig.axes[:4])
    assert len(medial) > 50 and medial.max() < 0.2
    assert 0.3 < caudal.mean() < 0.5 < ventral.mean() < 0.7
    assert len(rostral) < len(medial) / 4
    assert [text.get_text() for text in fig.axes[2].texts[:2]] == ["R", "L"]


def test_volumes_are_projected():
    positions = 0.01 * np.argwhere(np.ones((5, 4, 3)))
    values = np.where(positions[:, :1] == 0, 1.0, -0.5)
    fig = plot_source_maps(
        {"cumulative": values}, SPAN, positions, np.empty((0, 3), int), np.zeros(60)
    )
    lateral, caudal, dorsal = map(red_columns, fig.axes[:3])
    assert lateral.mean() == pytest.approx(0.5, abs=0.02)
    assert [caudal.max(), dorsal.max()] == pytest.approx([0.2, 0.2], abs=0.02)


def test_map_grid(study):
    data = np.random.default_rng(0).standard_normal((14, 1284, 12))
    vertices = [part["vertno"] for part in study.src]
    stcs = [mne.SourceEstimate(values, vertices, 0, 0.02) for values in data]
    maps = searchlight_rsa(
        stcs, study.features["IT"], study.src, concepts=study.concepts
    )
    fig = maps.plot(views="caudal")
    titles = [ax.get_title() for ax in fig.axes]
    assert titles[0] == "20 to 40 ms" and titles[11] == "0 to 240 ms"
    shown = np.array([maps.scores[kind][:, 1::2] for kind in maps.windows])
    vmax = np.nanmax(abs(shown))
    assert fig.axes[-1].get_ylim() == pytest.approx((-vmax, vmax))
    for ax, values in zip(fig.axes, np.vstack(shown.swapaxes(1, 2)), strict=False):
        red, _, blue, _ = ax.collections[0].get_facecolor().T
        clear = abs(values) > vmax / 10
        assert clear.any() and ((red > blue) == (values > 0))[clear].all()
    _, axes = plt.subplots(2)
    fig = maps.plot(0.1, views="medial", threshold=2, axes=axes)
    fig.canvas.draw()
    assert fig is axes[0].figure and not len(red_columns(axes[0]))
    with pytest.raises(ValueError, match="views must be"):
        maps.plot(views="side")
    with pytest.raises(ValueError, match="No window ends at 100"):
        maps.plot([100])


def test_rdm_grid_and_curves(study):
    rdms = sensor_rdms(study.epochs(0), categories="category")
    fig = rdms.plot([0.1, 0.2])
    names = [label.get_text() for label in fig.axes[0].get_yticklabels()]
    assert names == sorted(set(study.categories.values()))
    assert np.ma.mean(fig.axes[0].images[0].get_array()) == pytest.approx(50)

    one_category = dict.fromkeys(study.concepts, r"$\x$")
    fig = rdms.plot(0.2, categories=one_category, scale="distance")
    fig.canvas.draw()
    drawn = fig.axes[1].images[0].get_array().filled(0)
    np.testing.assert_allclose(drawn, rdms["cumulative"][9])

    fig = rdms.plot_rsa({r"$\x$": study.features["V1"]})
    fig.canvas.draw()
    want = rdms.rsa(study.features["V1"])["cumulative"]
    np.testing.assert_allclose(fig.axes[0].lines[-1].get_ydata(), want)
