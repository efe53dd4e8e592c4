import pickle

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mne_cumulative.simulation import simulate_study

MODELS = ["V1", "V2", "V4", "IT", "semantic"]
SMALL = dict(n_concepts=8, n_repeats=3, sfreq=50, tmax=0.4, spacing="ico3")


@pytest.fixture(scope="module")
def study():
    return simulate_study(2, rng=0, **SMALL)


def test_epochs_are_vectorview_trials(study):
    epochs = study.epochs("sub-02")
    kinds = epochs.get_channel_types()
    assert [kinds.count(kind) for kind in ("grad", "mag", "stim")] == [204, 102, 1]
    assert_allclose(epochs.times, np.arange(-10, 21) / 50)
    assert 1e-12 < epochs.get_data("grad").std() < 2e-11
    assert 5e-14 < epochs.get_data("mag").std() < 1e-12

    shown = epochs.metadata["concept"]
    assert sorted(shown) == sorted(3 * study.concepts)
    assert not shown.is_monotonic_increasing
    assert list(shown.map(epochs.event_id)) == list(epochs.events[:, 2])
    assert list(shown.map(study.categories)) == list(epochs.metadata["category"])
    assert_array_equal(epochs.get_data("stim").sum(axis=(1, 2)), epochs.events[:, 2])


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # MNE, with pandas 3.1
def test_epochs_survive_a_file(study, tmp_path):
    epochs = study.epochs()
    epochs.save(tmp_path / "sub-01-epo.fif")
    loaded = mne.read_epochs(tmp_path / "sub-01-epo.fif")
    assert_allclose(loaded.get_data(), epochs.get_data(), rtol=1e-6)
    assert list(loaded.metadata["concept"]) == list(epochs.metadata["concept"])


@pytest.mark.parametrize("n_concepts", [2, 7, 60, 2000])
def test_features_cover_any_number_of_concepts(n_concepts):
    study = simulate_study(n_concepts=n_concepts, rng=0)
    assert len(set(study.concepts)) == n_concepts
    assert len(set(study.categories.values())) == min(n_concepts, 7)
    assert sum(name.isalpha() for name in study.concepts) == min(n_concepts, 60)
    assert list(study.features) == MODELS
    for name, space in study.features.items():
        assert list(space.labels) == study.concepts
        assert space.categories == study.categories
        assert len(space.vectors) == n_concepts * (1 if name == "semantic" else 3)
        assert space.n_components == (None if name == "semantic" else "all")


def test_semantic_features_group_by_category():
    study = simulate_study(rng=0)
    categories = np.array(list(study.categories.values()))
    pairs = np.triu_indices(len(categories), 1)
    same = (categories[:, None] == categories)[pairs]
    distances = study.features["semantic"].rdm()[pairs]
    assert distances[same].mean() < distances[~same].mean() - 0.05


def test_seed_fixes_everything(study):
    data = study.epochs(1).get_data()
    larger = simulate_study(5, rng=0, **SMALL | dict(spacing="ico4"))
    assert_array_equal(study.epochs(-1).get_data(), data)
    assert_array_equal(larger.epochs("sub-02").get_data(), data)
    assert_array_equal(larger.features["V1"].vectors, study.features["V1"].vectors)
    assert not np.array_equal(study.epochs(0).get_data(), data)
    assert not np.array_equal(
        simulate_study(2, rng=1, **SMALL).epochs(1).get_data(), data
    )


@pytest.mark.parametrize(
    ("scenario", "values"),
    [
        ("accumulation", [-1.31939962e-13, 2.03873398e-13]),
        ("maintenance", [-1.83201376e-13, 2.07172547e-13]),
        ("none", [-1.89208247e-13, 2.01165676e-13]),
    ],
)
def test_a_seed_keeps_its_released_data(scenario, values):
    sizes = dict(n_concepts=8, n_repeats=3, sfreq=50)
    study = simulate_study(2, scenario=scenario, rng=0, **sizes)
    assert_allclose(study.epochs(1).get_data()[3, 5, [18, 25]], values, rtol=1e-3)


def test_unrelated_activity_is_added_in_turn_and_shared():
    plain, busy = (
        simulate_study(2, unrelated=size, rng=0, **SMALL | dict(tmax=0.6))
        for size in (0, 1)
    )
    leading = []
    for name in plain.participants:
        epochs = busy.epochs(name)
        added = epochs.get_data("grad") - plain.epochs(name).get_data("grad")
        added = added[np.argsort(epochs.events[:, 2])]
        assert not added[..., epochs.times <= 0.1].any()
        ranks = [
            np.linalg.matrix_rank(added[..., sample], rtol=1e-6)
            for sample in epochs.time_as_index([0.16, 0.36, 0.56])
        ]
        assert ranks == [1, 3, 5]
        leading.append(np.linalg.svd(added[..., 18])[0][:, 0])
    assert abs(leading[0] @ leading[1]) > 0.999


def test_realistic_studies_have_artifacts():
    epochs = simulate_study(realistic=True, rng=0, **SMALL).epochs()
    data = epochs.get_data("mag")
    sizes = np.sort(np.sqrt(np.mean(data**2, axis=(1, 2))))
    assert sizes[-1] > 20 * np.median(sizes) > 4 * sizes[-2]


def test_pickle_is_small_even_after_use(study):
    assert study.forward["nsource"] == sum(hemi["nuse"] for hemi in study.src) == 1284
    content = pickle.dumps(study)
    assert len(content) < 1e6
    assert_array_equal(
        pickle.loads(content).epochs().get_data(), study.epochs().get_data()
    )


def test_changing_one_study_leaves_others_alone():
    simulate_study(**SMALL).src[0]["rr"][:] = 0
    assert simulate_study(**SMALL).src[0]["rr"].any()


def test_noise_is_correlated_in_space_and_time():
    study = simulate_study(n_concepts=10, tmin=-0.5, tmax=0, rng=0)
    noise = study.epochs().get_data("mag")
    between = np.corrcoef(np.hstack(noise))
    np.fill_diagonal(between, 0)
    assert np.median(between.max(axis=1)) > 0.2
    lagged = np.corrcoef(noise[..., 1:].ravel(), noise[..., :-1].ravel())[0, 1]
    assert 0.4 < lagged < 0.8
    assert_allclose(noise[..., 0].std(), noise[..., -1].std(), rtol=0.1)


def test_patch_activity_localises_to_the_patches():
    study = simulate_study(rng=0, snr=5, **SMALL)
    epochs, inverse = study.epochs(), study.inverse_operator()
    first, second = (epochs[name].average() for name in study.concepts[:2])
    contrast = mne.combine_evoked([first, second], [1, -1])
    stc = mne.minimum_norm.apply_inverse(contrast, inverse, method="sLORETA")
    morphed = study.morph().apply(stc)
    assert_allclose(morphed.data, stc.data)
    assert_array_equal(morphed.vertices, [hemi["vertno"] for hemi in study.src])
    power = (morphed**2).mean()
    for patch in study.patches.values():
        assert power.in_label(patch).data.mean() > 3 * np.median(power.data)


def test_medial_wall_is_medial_and_outside_the_patches(study):
    wall = study.medial_wall
    assert 300 < len(wall.lh) < 1200
    assert np.median(np.abs(wall.lh.pos[:, 0])) < 0.015
    for patch in study.patches.values():
        assert not np.isin(patch.lh.vertices, wall.lh.vertices).any()


@pytest.mark.parametrize(
    "arguments",
    [
        dict(n_participants=0),
        dict(n_concepts=1),
        dict(n_repeats=1.5),
        dict(scenario="noise"),
        dict(spacing="oct6"),
        dict(sfreq=0),
        dict(snr=np.nan),
        dict(unrelated=-1),
        dict(tmin=2.0),
    ],
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        simulate_study(**arguments)


def test_bad_requests_are_named(study):
    for participant in (2, "sub-03", 0.0):
        with pytest.raises(ValueError, match="participant must be"):
            study.epochs(participant)
    with pytest.raises(ValueError, match="tmin < 0"):
        simulate_study(tmin=0, **SMALL).inverse_operator()
    with pytest.raises(MemoryError, match="n_repeats"):
        simulate_study(n_repeats=10**7).epochs()


def test_verbose_false_is_silent(capsys):
    with mne.use_log_level("INFO"):
        study = simulate_study(verbose=False, **SMALL)
        study.inverse_operator()
        study.morph()
        assert study.patches and study.medial_wall
    assert capsys.readouterr() == ("", "")
