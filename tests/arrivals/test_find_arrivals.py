"""`find_arrivals` on small simulated recordings, and on real ones."""

import re
from dataclasses import replace
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal

import mne_cumulative as mc

N_CONCEPTS, N_CHANNELS = 40, 16
NAMES = np.array([f"c{number:02d}" for number in range(N_CONCEPTS)])
TIMES = np.arange(50) / 100
ARRIVALS = np.array([0.1, 0.2, 0.34])
AGE = TIMES - ARRIVALS[:, None] + 1e-9
AT_ONCE = np.tile(AGE[0], (3, 1))
ENVELOPES = dict(
    bursts=(AGE > 0) & (AGE < 0.06),
    held=AGE > 0,
    together=AT_ONCE > 0,
    unequal=(AT_ONCE > 0) * [[1.5], [1], [0.6]],
    growing=np.clip(AT_ONCE / 0.3, 0, 1),
    fading=(AT_ONCE > 0) * np.exp(-AT_ONCE / [[0.1], [0.2], [0.6]]),
)


def make_factors(seed=0):
    rng = np.random.default_rng(seed)
    factors = rng.standard_normal((N_CONCEPTS, 3))
    vectors = factors @ rng.standard_normal((3, 20))
    vectors += 0.3 * rng.standard_normal(vectors.shape)
    return factors, mc.FeatureSpace(vectors, NAMES)


def record(factors, kind, seed=0, noise=1.0, n_repeats=2):
    rng = np.random.default_rng([1, seed])
    patterns = rng.standard_normal((3, N_CHANNELS, 1)) * ENVELOPES[kind][:, None]
    data = np.tile(np.tensordot(factors, patterns, 1), (n_repeats, 1, 1))
    data += noise * rng.standard_normal(data.shape)
    metadata = pd.DataFrame(dict(word=NAMES, late=factors[:, 2]))
    metadata = pd.concat([metadata] * n_repeats, ignore_index=True)
    info = mne.create_info(N_CHANNELS, 100, "eeg")
    return mne.EpochsArray(1e-6 * data, info, metadata=metadata)


def find(epochs, features, **options):
    return mc.find_arrivals(epochs, features, **dict(concepts="word", rng=0) | options)


FACTORS, FEATURES = make_factors()


@pytest.fixture(scope="module")
def bursts():
    return find(record(FACTORS, "bursts"), FEATURES)


@pytest.mark.parametrize("kind", ["bursts", "held"])
@pytest.mark.parametrize(
    "options", [dict(noise=0.5), dict(noise=1.5), dict(n_repeats=1)]
)
def test_arrivals_in_turn_are_timed(kind, options):
    result = find(record(FACTORS, kind, **options), FEATURES)
    assert result.verdict == "accumulates"
    assert_allclose(result.onsets, ARRIVALS, atol=0.02)
    assert_allclose(result.times, np.arange(1, 26) * 0.02)
    assert result.energy.shape == (3, 25)
    assert np.abs(result.energy[:, :4].mean(axis=1) / result.peaks).max() < 0.1


@pytest.mark.parametrize("kind", ["together", "unequal", "growing", "fading"])
@pytest.mark.parametrize("seed", range(3))
def test_arrivals_at_once_do_not_accumulate(kind, seed):
    factors, features = make_factors(seed)
    result = find([record(factors, kind, seed + n) for n in range(2)], features)
    assert result.n_dimensions >= 2
    assert not result.accumulates
    if kind == "together":
        assert result.verdict == "together"
        assert result.intervals.min() < 0.1 < result.intervals.max()
        stated = int(re.search(r"within (\d+) ms", result.summary)[1])
        assert 0 <= stated - 1000 * result.spread < 2


def test_a_lack_of_power_is_never_called_together():
    verdicts = {
        find(record(FACTORS, "held", noise=noise), FEATURES).verdict
        for noise in np.geomspace(2, 40, 10)
    }
    assert verdicts == {"accumulates", "too little to tell", "no information"}


def test_what_came_before_the_first_bin_is_not_called_together():
    result = find(record(FACTORS, "held"), FEATURES, tmin=0.36)
    assert result.verdict == "too little to tell"
    assert "before the first bin" in result.summary


def test_activity_that_the_features_do_not_describe_is_no_dimension():
    group = [record(FACTORS, "bursts", seed) for seed in range(3)]
    spaces = {seed: make_factors(seed)[1] for seed in range(1, 21)}
    results = find(group, spaces).values()
    assert sum(result.n_dimensions > 0 for result in results) <= 2
    assert not any(result.accumulates for result in results)


def test_a_confound_does_not_pass_for_an_arrival():
    rng = np.random.default_rng(5)
    carried = FACTORS.copy()
    carried[:, 1] = 0
    carried[:, 2] += 0.5 * rng.standard_normal(N_CONCEPTS)  # as word length might
    epochs = record(carried, "bursts")
    assert find(epochs, FEATURES).accumulates
    result = find(epochs, FEATURES, confounds="late")
    assert_allclose(result.onsets, [0.1], atol=0.02)
    assert result.verdict == "too little to tell"
    itself = mc.FeatureSpace(carried[:, 2], NAMES)
    assert "no information about the features beyond the confounds" in (
        find(epochs, itself, confounds="late").summary
    )


def test_participants_in_any_form_with_gaps(tmp_path):
    group = [record(FACTORS, "bursts", seed) for seed in range(3)]
    group[0] = group[0][group[0].metadata["word"].isin(NAMES[8:]).to_numpy()]
    group[1] = group[1][group[1].metadata["word"].isin(NAMES[:30]).to_numpy()]
    group[2].pick(range(9))
    expected = find(group, FEATURES)
    assert (expected.n_participants, len(expected.concepts)) == (3, N_CONCEPTS)
    assert_allclose(expected.onsets, ARRIVALS, atol=0.02)

    group[0].save(tmp_path / "a-epo.fif")
    group[1].apply_function(lambda data: 1e6 * data)  # other units
    mixed = dict(a=tmp_path / "a-epo.fif", b=lambda: group[1][::-1], c=group[2])
    result = find(mixed, dict(only=FEATURES))["only"]
    assert_allclose(result.energy, expected.energy, atol=1e-4)


def test_evoked_responses_are_one_recording():
    epochs = record(FACTORS, "bursts", n_repeats=1)
    result = find(list(epochs.iter_evoked(copy=True)), FEATURES, concepts=NAMES)
    assert result.n_participants == 1
    assert_allclose(result.energy, find(epochs, FEATURES).energy, atol=1e-9)


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda epochs: epochs[:8], {}, "at least 12 concepts"),
        (lambda epochs: epochs.apply_function(lambda x: 0 * x), {}, "no information"),
        (lambda epochs: epochs, dict(tmin=0.1, tmax=0.12), "already there"),
    ],
)
def test_thin_data_get_an_answer(change, options, words):
    result = find(change(record(FACTORS, "bursts")), FEATURES, **options)
    assert words in result.summary
    assert not result.accumulates
    assert len(result.to_data_frame()) == result.n_dimensions
    assert result.plot().axes[0].get_title().lower() == result.verdict


def test_a_concept_without_features_is_named():
    with pytest.raises(ValueError, match="c39"):
        find(record(FACTORS, "bursts"), FEATURES.select(NAMES[:-1]))


def test_the_table_names_the_concepts_at_the_ends(bursts):
    table = bursts.to_data_frame(n_concepts=1)
    assert_allclose(table[["ci_low", "ci_high"]], bursts.intervals)
    for factor, positions, row in zip(
        FACTORS.T, bursts.positions, table.itertuples(), strict=True
    ):
        assert abs(np.corrcoef(factor, positions)[0, 1]) > 0.9
        assert row.one_end == NAMES[positions.argmax()]
        assert row.other_end == NAMES[positions.argmin()]


@pytest.mark.parametrize("n_concepts", [N_CONCEPTS, 5])
def test_a_result_survives_a_file(n_concepts, tmp_path):
    result = find(record(FACTORS, "bursts")[:n_concepts], FEATURES, rng=None)
    result.save(tmp_path / "arrivals.h5")
    loaded = mc.read_arrivals(tmp_path / "arrivals.h5")
    assert_equal(loaded.to_dict(), result.to_dict())
    assert loaded.summary == result.summary
    again = find(record(FACTORS, "bursts")[:n_concepts], FEATURES, rng=loaded.seed)
    assert_equal(again.intervals, result.intervals)
    with pytest.raises(FileExistsError):
        result.save(tmp_path / "arrivals.h5")
    with pytest.raises(ValueError, match="arrivals result"):
        mc.read_decoding(tmp_path / "arrivals.h5")


def test_a_file_of_version_1_opens():
    result = mc.read_arrivals(Path(__file__).parents[1] / "data" / "arrivals-v1.h5")
    assert result.verdict == "accumulates"
    assert_allclose(result.onsets, ARRIVALS, atol=0.005)
    assert result.concepts.tolist() == NAMES.tolist()


def test_the_figure_shows_onsets_above_the_curves(bursts):
    decoding = mc.decode(
        record(FACTORS, "bursts"), FEATURES, concepts="word", cv=4, n_permutations=0
    )
    dollars = replace(bursts, concepts=np.char.add(NAMES, "$\\"))
    fig = dollars.plot(decoding, title="V$1^$")
    fig.canvas.draw()
    above, below = fig.axes
    marks, _, (bars,) = above.containers[0]
    assert_allclose(np.array(marks.get_xdata(), float), 1000 * bursts.onsets)
    assert_allclose(np.array(bars.get_segments())[..., 0], 1000 * bursts.intervals)
    assert "cumulative" in below.get_legend_handles_labels()[1]
    assert above.get_xlim() == below.get_xlim()


def test_flicker_frames_arrive_late_enough(real_data):
    folder = real_data / "flicker_eeg"
    features = mc.read_features(folder / "frames.csv")
    result = find(folder / "sub-01-epo.fif", features, concepts="item")
    # The frames are shown until 300 ms, and the response peaks about 100 ms later.
    assert result.n_dimensions >= 2
    assert 0.3 < result.onsets[-1] < 0.45
    assert result.verdict != "together"
