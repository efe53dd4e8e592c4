import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mne_cumulative.features import FeatureSpace
from mne_cumulative.rsa import average_rdms, sensor_rdms, sensor_rsa_test

N = 24
LABELS = [f"c{index:02}" for index in range(N)]


def participants(rng, carried, n=8, **options):
    """Make RDMs of 4 bins, of which the last two carry some vectors."""
    group = []
    for _ in range(n):
        data = rng.standard_normal((N, 12, 4))
        patterns = rng.standard_normal((carried.shape[1], 12, 2))
        data[..., 2:] += np.tensordot(carried, patterns, 1)
        epochs = mne.EpochsArray(data, mne.create_info(12, 50.0, "eeg"))
        group.append(sensor_rdms(epochs, concepts=LABELS, **options))
    return group


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def space(rng):
    return FeatureSpace(rng.standard_normal((N, 4)), LABELS)


@pytest.mark.parametrize("correction", ["max", "cluster"])
def test_finds_the_windows_that_carry_the_model(rng, space, correction):
    group = participants(rng, space.vectors)
    test = sensor_rsa_test(group, space, correction=correction, rng=0)
    table = test.to_data_frame()
    assert table.significant.tolist() == [False, False, True, True] * 2
    assert table.p.min() == 1 / 256
    assert_allclose(test.scores["sliding"], [r.rsa(space)["sliding"] for r in group])
    ax = test.plot().axes[1]
    assert_allclose(ax.lines[1].get_ydata(), test["cumulative"])
    assert_allclose(ax.lines[2].get_xdata(), [60, 80])


@pytest.mark.parametrize("ours, theirs", [("spearman",) * 2, ("pearson", "corr")])
def test_noise_ceilings_equal_rsatoolbox(rng, space, ours, theirs):
    toolbox = pytest.importorskip("rsatoolbox")
    group = participants(rng, space.vectors)
    got = sensor_rsa_test(group, space, rsa_metric=ours).ceiling["sliding"]
    for window in (0, 3):
        rdms = toolbox.rdm.RDMs(
            np.array([r.condensed["sliding"][window] for r in group])
        )
        want = toolbox.inference.boot_noise_ceiling(rdms, method=theirs)
        assert_allclose(got[:, window], want, atol=1e-9)


def test_shared_activity_is_no_evidence_for_other_models(rng):
    group = participants(rng, rng.standard_normal((N, 3)))
    models = {i: FeatureSpace(rng.standard_normal((N, 3)), LABELS) for i in range(100)}
    tests = sensor_rsa_test(group, models, n_permutations=300, rng=0).values()
    unanimous = sum((t.scores["cumulative"][:, -1] > 0).all() for t in tests)
    assert sum(t.to_data_frame().significant.any() for t in tests) <= 10 < unanimous


def test_confounds_and_partial_scores_tell_the_cause(rng, space):
    related = FeatureSpace(space.vectors + rng.standard_normal((N, 4)), LABELS)
    group = participants(rng, space.vectors)

    def found(test):
        return test.to_data_frame().significant.any()

    assert found(sensor_rsa_test(group, related, rng=0))
    beyond = sensor_rsa_test(group, related, confounds=space, rng=0)
    assert not found(beyond) and abs(beyond["cumulative"][-1]) < 0.05
    both = dict(cause=space, related=related)
    unique = sensor_rsa_test(group, both, rsa_metric="partial-spearman", rng=0)
    assert found(unique["cause"]) and not found(unique["related"])


def test_what_is_unique_among_wide_spaces(rng):
    cause = FeatureSpace(rng.standard_normal((N, 80)), LABELS)
    related = FeatureSpace(cause.vectors + rng.standard_normal((N, 80)), LABELS)
    group, both = participants(rng, cause.vectors), dict(cause=cause, related=related)
    plain = sensor_rsa_test(group, both, rng=0)
    unique = sensor_rsa_test(group, both, rsa_metric="partial", rng=0)
    tests = (plain["related"], unique["cause"], unique["related"])
    assert [t.to_data_frame().significant.any() for t in tests] == [True, True, False]
    assert unique["cause"].confound_names == ["6 leading components of related"]


def test_concepts_are_joined_by_label(rng, space):
    group = participants(rng, space.vectors, n=5)
    fewer = [one._like(one, one.concepts[1:]) for one in group]
    group[2] = group[2]._like(group[2], group[2].concepts[:0:-1])
    got = sensor_rsa_test(group, space, rng=0, n_jobs=2)
    want = sensor_rsa_test(fewer, space, rng=0, n_jobs=1)
    assert list(got.concepts) == LABELS[1:]
    assert_array_equal(got.to_data_frame(), want.to_data_frame())


def test_bad_groups(rng, space):
    group = participants(rng, space.vectors, n=5)
    for other, match in [
        (average_rdms(group), "no average"),
        (*participants(rng, space.vectors, 1, metric="euclidean"), "their metric"),
        (*participants(rng, space.vectors, 1, confounds=space), "their confounds"),
    ]:
        with pytest.raises(ValueError, match=match):
            sensor_rsa_test([*group, other], space)
    with pytest.warns(RuntimeWarning, match="no p-value below 0.0625"):
        sensor_rsa_test(group[:4], space)
