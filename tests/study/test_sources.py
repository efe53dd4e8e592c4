from types import SimpleNamespace

import joblib
import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mne_cumulative as mc
from mne_cumulative.study.sources import _content

pytestmark = pytest.mark.filterwarnings("ignore:No cluster can be significant")


@pytest.fixture(scope="module")
def study():
    return mc.simulate_study(
        2, n_concepts=8, n_repeats=2, tmax=0.06, spacing="ico3", rng=0
    )


def test_rsa_equals_the_public_functions(study, tmp_path):
    epochs = {name: study.epochs(name) for name in study.participants}
    inverse, space = study.inverse_operator(), study.features["V1"]
    cov = mne.compute_covariance(
        epochs["sub-01"], tmax=0, method="shrunk", verbose="error"
    )
    options = dict(concepts="concept", noise_cov=cov)
    mc.run_study(
        epochs,
        {"V1": space},
        rsa=mc.SourceRSA([inverse] * 2, inverse_options=dict(method="MNE")),
        n_permutations=0,
        out=tmp_path,
        **options,
    )
    group = mc.read_study(tmp_path)
    rdms = mc.average_rdms([mc.sensor_rdms(e, **options) for e in epochs.values()])
    order = [rdms.concepts.tolist().index(c) for c in group.sensor_rdms.concepts]
    assert order == sorted(order)
    assert_allclose(group.sensor_rdms["cumulative"], rdms["cumulative"], atol=1e-6)
    maps = []
    for name, one in epochs.items():
        stcs, concepts = mc.concept_source_estimates(
            mc.bin_epochs(one), inverse, concepts="concept", method="MNE"
        )
        maps.append(mc.searchlight_rsa(stcs, space, inverse["src"], concepts=concepts))
        found = group.searchlights[name]["V1"]
        assert_allclose(found.times, maps[-1].times)
        assert_allclose(
            found["cumulative"].data, maps[-1]["cumulative"].data, atol=1e-6
        )
    assert_allclose(
        group.clusters["V1"].pvalues, mc.rsa_cluster_test(maps, rng=0).pvalues
    )


def test_a_changed_volume_morph_changes_the_key():
    def key(shift, zooms=(5.0, 5.0, 5.0)):
        warp = SimpleNamespace(forward=np.full((2, 2, 2, 3), shift))
        fields = dict(sdr_morph=warp, zooms=zooms, morph_mat=None, vol_morph_mat=None)
        morph = mne.SourceMorph.__new__(mne.SourceMorph)
        vars(morph).update(fields)
        return joblib.hash(_content([morph]))

    assert key(0.0) == key(0.0)
    assert len({key(0.0), key(1.0), key(0.0, (7.0, 7.0, 7.0))}) == 3
