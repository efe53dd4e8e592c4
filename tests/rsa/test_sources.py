import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

from mne_cumulative.inputs import Selection, bin_epochs
from mne_cumulative.rsa import concept_source_estimates, estimate_sources, sources


@pytest.fixture(scope="module")
def inverse(study):
    return study.inverse_operator(0)


@pytest.mark.parametrize(
    "options", [{}, dict(method="MNE", pick_ori="normal"), dict(pick_ori="vector")]
)
def test_equals_mne_concept_by_concept(study, inverse, options, monkeypatch):
    monkeypatch.setattr(sources, "_BATCH_BYTES", 12e6)  # Several batches.
    epochs, morph = study.epochs(0), study.morph(0)
    morph.morph_mat = morph.morph_mat[::-1]  # The simulated morph changes nothing.
    stcs, concepts = concept_source_estimates(
        epochs, inverse, concepts="concept", morph=morph, **options
    )
    assert list(concepts) == study.concepts and len(stcs) == len(concepts)
    for row in (0, -1):
        evoked = epochs[concepts[row]].average()
        want = morph.apply(mne.minimum_norm.apply_inverse(evoked, inverse, **options))
        assert type(stcs[row]) is type(want) and stcs[row].subject == want.subject
        assert_allclose(stcs[row].times, want.times, atol=1e-12)
        assert_allclose(stcs[row].data, want.data, atol=1e-9 * np.abs(want.data).max())


def test_resampled_subset_and_tagged_epochs(study, inverse):
    epochs = study.epochs(0)[3:50].resample(61.3)
    names = epochs.metadata.concept.tolist()
    tagged = [f"run{row % 2}/{name}" for row, name in enumerate(names)]
    stcs, concepts = concept_source_estimates(
        epochs, inverse, concepts=tagged, features=study.features, method="MNE"
    )
    assert list(concepts) == sorted(set(names))
    evoked = epochs[concepts[0]].average()
    want = mne.minimum_norm.apply_inverse(evoked, inverse, method="MNE")
    assert_allclose(stcs[0].times, want.times, atol=1e-12)
    assert_allclose(stcs[0].data, want.data, rtol=1e-6)


@pytest.mark.parametrize("ours, mnes", [("signed", "normal"), ("vector", "vector")])
def test_the_core_equals_gathered_estimates(study, inverse, ours, mnes):
    epochs, label = study.epochs(0), study.patches["V1"]
    stcs, concepts = concept_source_estimates(
        bin_epochs(epochs, tmin=0.05), inverse, pick_ori=mnes
    )
    want = Selection(concepts=concepts, picks=label, tmin=None).gather(stcs)
    sensors = Selection(tmin=0.05).gather(epochs)
    got = estimate_sources(sensors, inverse, pick_ori=ours, labels=[label])
    assert (got.ch_names, got.subject) == (want.ch_names, want.subject)
    assert_allclose(got.times, want.times)
    assert_allclose(got.data, want.data, atol=1e-9)


def test_signed_suits_fixed_orientations(study):
    epochs = study.epochs(0)
    cov = mne.make_ad_hoc_cov(epochs.info)
    fixed = mne.minimum_norm.make_inverse_operator(
        epochs.info, study.forward, cov, fixed=True, depth=None
    )
    stcs, concepts = concept_source_estimates(epochs, fixed, pick_ori="signed")
    want = mne.minimum_norm.apply_inverse(epochs[concepts[0]].average(), fixed)
    assert_allclose(stcs[0].data, want.data, atol=1e-9)


def test_bad_input(study, inverse):
    epochs = study.epochs(0)
    with pytest.raises(TypeError, match="InverseOperator"):
        concept_source_estimates(epochs, "sub-01-inv.fif")
    with pytest.raises(TypeError, match="SourceMorph"):
        concept_source_estimates(epochs, inverse, morph="fsaverage")
    epochs.info["bads"] = epochs.ch_names[:1]
    with pytest.raises(ValueError, match=f"{epochs.ch_names[0]}.*bad or missing"):
        concept_source_estimates(epochs, inverse)
