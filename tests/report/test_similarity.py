from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from mne_cumulative.report.similarity import locate_similarity


def say(found, failed=(), n_permutations=64, correct_windows=True):
    clusters = pd.DataFrame(
        dict(window="sliding", mass=[9.0, -4], p=0.02, significant=True, hemi="lh")
    ).assign(peak_time=0.1, peak_score=0.25)
    test = SimpleNamespace(
        clusters=clusters,
        pvalues=np.array(clusters["p"]),
        alpha=0.05,
        n_participants=5,
        n_permutations=n_permutations,
        correct_windows=correct_windows,
        joint=False,
    )
    study = SimpleNamespace(clusters={"a": test}, sensor_rsa={})
    space = SimpleNamespace(label="a", name="a", found=found, failed=failed)
    return " ".join(locate_similarity(SimpleNamespace(study=study, spaces=[space])))


def test_clusters_locate_only_what_decoding_found():
    assert "1 significant cluster of positive scores" in say(True)
    assert "left hemisphere in the sliding window that ends at 100 ms" in say(True)
    assert "is no finding" in say(False) and "hemisphere" not in say(False)
    assert " ms" not in say(True, failed=["trial order"])


@pytest.mark.parametrize("corrected", [True, False])
def test_uncorrected_windows_are_called_so(corrected):
    assert ("by chance" in say(True, correct_windows=corrected)) != corrected


def test_too_few_flips_leave_the_searchlight_undecided():
    assert "undecided: 16 sign flips" in say(True, n_permutations=16)
