from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from mne_cumulative.features import FeatureSpace
from mne_cumulative.rsa import (
    read_rsa,
    rsa_cluster_test,
    searchlight_rsa,
    sensor_rdms,
    sensor_rsa_test,
)


def test_results_read_back(study, src, back, noise, features, tmp_path):
    maps = [
        searchlight_rsa(
            noise(back, seed=seed)[1], features, src, concepts=features.labels
        )
        for seed in range(6)
    ]
    results = [
        sensor_rdms(study.epochs(0), categories="category"),
        sensor_rdms(study.epochs(0), windows="sliding", tmax=0.02),
        sensor_rdms(
            study.epochs(0),
            metric="crossnobis",
            confounds=FeatureSpace(range(20), study.concepts),
        ),
        sensor_rsa_test([sensor_rdms(study.epochs(0))] * 5, study.features["V1"]),
        maps[0],
        rsa_cluster_test(maps, threshold_p=1e-12),
        rsa_cluster_test(maps, threshold_p=0.1),
    ]
    fname = tmp_path / "result.h5"
    for result in results:
        result.save(fname, overwrite=True)
        read = read_rsa(fname)
        assert repr(read) == repr(result)
        np.testing.assert_equal(asdict(read), asdict(result))
    assert_frame_equal(read.clusters, result.clusters)
    with pytest.raises(FileExistsError):
        result.save(fname)
    fname.write_bytes(fname.read_bytes()[:2000])
    with pytest.raises(ValueError, match="truncated"):
        read_rsa(fname)


def test_format_version_1_stays_readable():
    result = read_rsa(Path(__file__).parents[1] / "data" / "searchlight-v1.h5")
    stc = result["cumulative"]
    assert list(result.concepts) == list("abcd")
    np.testing.assert_allclose(stc.times, [0.02, 0.04])
    np.testing.assert_array_equal(stc.vertices, [[0, 1, 2]])
    np.testing.assert_allclose(stc.data, [[11 / 35, -9 / 35]] * 3)


@pytest.mark.parametrize("version", [1, 2])
def test_saved_rdms_and_clusters_stay_readable(version):
    folder = Path(__file__).parents[1] / "data"
    rdms = read_rsa(folder / f"rdms-v{version}.h5")
    assert rdms.metric == "correlation"
    np.testing.assert_allclose(rdms.condensed["cumulative"], [[2, 0.5, 1.5]] * 2)
    group = read_rsa(folder / f"clusters-v{version}.h5")
    assert group.clusters.p.tolist() == [1 / 32] * 2
    assert group.correct_windows == (version > 1)
