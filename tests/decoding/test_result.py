from dataclasses import fields, is_dataclass
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from oracle import make_epochs, names, simulate
from scipy.stats import false_discovery_control

from mne_cumulative import (
    FeatureSpace,
    decode,
    decode_trials,
    find_plateau,
    read_decoding,
)
from mne_cumulative.viz.style import WINDOW_COLORS

KINDS = ("sliding", "cumulative", "average", "generalizing")


def make_result(n_permutations=199, signal=1.5, **kwargs):
    X, features = simulate(16, 8, 6, signal=signal)
    X[:, :, :2] = simulate(16, 8, 2, signal=0, seed=1)[0]
    labels = ["<b>x</b>", "=1+1", "../é", *names(13)]
    return decode(
        make_epochs(X, labels),
        {"$a/b^": FeatureSpace(features.vectors, labels)},
        concepts="item",
        windows=KINDS,
        n_permutations=n_permutations,
        rng=0,
        **kwargs,
    )["$a/b^"]


@pytest.fixture(scope="module")
def result():
    return make_result()


def test_pvalues(result):
    for window in result.values():
        expected = ((window.null <= window.mean).sum(axis=0) + 1) / 200
        assert_allclose(window.pvalues, expected)
        corrected = false_discovery_control(expected, axis=None)
        assert_allclose(window.pvalues_corrected.ravel(), corrected)
    strict = result.with_correction("max")
    assert (strict["sliding"].pvalues_corrected >= result["sliding"].pvalues).all()
    assert strict.settings["correction"] == "max" != result.settings["correction"]


def test_latencies(result):
    assert (
        result.significant_ranges().loc["cumulative beats chance", "text"]
        == "60-120 ms"
    )
    plateaus = find_plateau(result["cumulative"].distances, result.times)
    assert_array_equal(result.plateau_table()["plateau"], plateaus)
    papers = result.plateau(no_gain="nan")
    assert papers.low < papers.time == pytest.approx(np.nanmean(plateaus))
    assert papers.n_missing == np.isnan(plateaus).sum()
    assert result.trough(no_gain="nan").time == pytest.approx(
        result.plateau_table()["trough"].mean()
    )


def test_no_headline_without_evidence():
    noise, untested = make_result(signal=0), make_result(0)
    assert np.isnan(noise.plateau().time) and "never beats chance" in str(
        noise.plateau()
    )
    assert (
        np.isnan(untested.plateau().time) and "not tested" in untested.plateau().reason
    )
    assert np.isnan(untested["sliding"].pvalues_corrected).all()
    assert len(untested.plot_generalization().axes) == 2  # the matrix and its bar
    with pytest.raises(ValueError, match="n_permutations"):
        untested.significant_ranges()


def test_data_frame(result):
    table = result.to_data_frame().set_index(["window", "concept", "time", "test_time"])
    row = table.loc["generalizing", result.concepts[2], 0.04, 0.1]
    assert row["distance"] == result["generalizing"].distances[2, 1, 4]
    assert row["p"] == result["generalizing"].pvalues[1, 4]
    assert row["baseline"] == result.baseline[2] and len(table) == 16 * (3 * 6 + 36)
    means = result.to_data_frame(average=True).query("window == 'sliding'")
    assert_allclose(means["distance"], result["sliding"].mean)


def test_figures_and_repr(result):
    gains = {line.get_label(): line for line in result.plot().axes[0].lines}
    assert_allclose(gains["sliding"].get_ydata(), result["sliding"].gain.mean(axis=0))
    fig = result.plot(gain=False)
    fig.canvas.draw()
    lines = {line.get_label(): line for line in fig.axes[0].lines}
    assert_allclose(lines["cumulative"].get_ydata(), result["cumulative"].mean)
    assert lines["sliding"].get_color() == WINDOW_COLORS["sliding"]
    assert_allclose(lines["baseline"].get_ydata(), result.baseline.mean())
    assert_allclose(lines["cumulative beats chance"].get_xdata(), [60, 80, 100, 120])
    masked = result.plot_generalization().axes[1].images[0].get_array()
    assert_array_equal(masked.mask, result["generalizing"].pvalues_corrected >= 0.05)
    assert "60-120 ms" in result._repr_html_()


def contents(value):
    """Return all that a result holds, at any depth, as plain containers."""
    if is_dataclass(value):
        own = {each.name: getattr(value, each.name) for each in fields(value)}
        tests = [
            getattr(value, name, None) for name in ("pvalues", "pvalues_corrected")
        ]
        return type(value), tests, contents(own)
    if isinstance(value, dict):
        return {key: contents(item) for key, item in value.items()}
    return value


@pytest.mark.parametrize(
    "options",
    [
        {},
        dict(n_permutations=0, scoring="rank", cv=2),
        dict(n_permutations=3, denoise=True, keep_predictions=True),
    ],
)
def test_save_and_read(tmp_path, options):
    result = make_result(**options)
    result.save(tmp_path / "result.h5")
    again = read_decoding(tmp_path / "result.h5")
    assert_equal(contents(again), contents(result))
    assert list(again) == list(KINDS)
    with pytest.raises(FileExistsError, match="overwrite"):
        result.save(tmp_path / "result.h5")


def test_format_version_1_opens_whole():
    saved = read_decoding(Path(__file__).parents[1] / "data" / "decoding-v1.h5")
    fresh = make_result(19)
    assert_array_equal(saved.concepts, fresh.concepts)
    for kind in KINDS:
        assert_allclose(saved[kind].distances, fresh[kind].distances)
        assert saved[kind].null.shape == fresh[kind].null.shape
    assert_allclose(saved.contrasts["average"].t, fresh.contrasts["average"].t)
    assert saved.summary().keys() == fresh.summary().keys()


def make_version_2():
    X, features = simulate(12, 3, 4, signal=1.5)
    epochs = make_epochs(X, tmin=-0.02)
    options = dict(cv=2, n_permutations=9, rng=0)
    return {
        "decoding-v2.h5": decode(
            epochs,
            features,
            concepts="item",
            denoise=True,
            keep_predictions=True,
            **options,
        ),
        "decoding-trials-v2.h5": decode_trials(
            epochs, list("ab" * 6), groups=np.arange(12) // 4 % 2, **options
        ),
    }


def test_format_version_2_opens_whole():
    for name, fresh in make_version_2().items():
        saved = read_decoding(Path(__file__).parents[1] / "data" / name)
        assert saved.summary().keys() == fresh.summary().keys()
        assert_equal([saved.target, saved.groups], [fresh.target, fresh.groups])
        for kind, window in fresh.items():
            assert_allclose(saved[kind].scores, window.scores)
            assert saved[kind].information.null.shape == (9, 3)
            assert np.shape(saved[kind].predictions) == np.shape(window.predictions)
        assert len(saved.checks) == 2 and saved.by_fold == fresh.by_fold


def test_unreadable_files_name_their_cause(result, tmp_path):
    fname = tmp_path / "result.h5"
    result.save(fname)
    whole = fname.read_bytes()
    with h5py.File(fname, "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(ValueError, match="format version 3"):
        read_decoding(fname)
    for damaged in (whole[: len(whole) // 2], b"", b"a,b\n1,2"):
        fname.write_bytes(damaged)
        with pytest.raises(ValueError, match="truncated, damaged or not"):
            read_decoding(fname)
    h5py.File(fname, "w").close()
    with pytest.raises(ValueError, match="not a decoding result"):
        read_decoding(fname)
