import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

from mne_cumulative.rsa import concept_source_estimates, sources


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


def test_bad_input(study, inverse):
    epochs = study.epochs(0)
    with pytest.raises(TypeError, match="InverseOperator"):
        concept_source_estimates(epochs, "sub-01-inv.fif")
    with pytest.raises(TypeError, match="SourceMorph"):
        concept_source_estimates(epochs, inverse, morph="fsaverage")
    epochs.info["bads"] = epochs.ch_names[:1]
    with pytest.raises(ValueError, match=f"{epochs.ch_names[0]}.*bad or missing"):
        concept_source_estimates(epochs, inverse)
