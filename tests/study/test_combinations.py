"""Options that are each ordinary, taken together."""

import numpy as np
import pytest
from oracle import make_epochs, names, simulate
from study_data import make_group

from mne_cumulative import (
    FeatureSpace,
    combine_results,
    decode,
    decode_trials,
    run_study,
)
from mne_cumulative.decoding import Settings

QUICK = dict(concepts="item", n_permutations=39, windows="cumulative", rng=0)
STUDY = dict(QUICK, tmax=0.04, generalize=False, arrivals=False)


def test_confounds_do_not_carry_categories_into_category_folds():
    category, pvalues = np.arange(48) % 6, []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(48, 8, 1)) + 2 * rng.normal(size=(6, 8, 1))[category]
        vectors = rng.normal(size=(48, 9)) + 2 * rng.normal(size=(6, 9))[category]
        result = decode(
            make_epochs(X),
            FeatureSpace(vectors, names(48), categories=category),
            confounds=FeatureSpace(rng.normal(size=(48, 2)), names(48)),
            cv="leave-one-category-out",
            refit=False,
            **QUICK,
        )
        pvalues.append(result["cumulative"].information.pvalues[0])
    assert 0.35 < np.mean(pvalues) < 0.7


def test_confounds_that_leave_nothing_or_few_rows():
    X, features = simulate(20, n_features=2)
    with pytest.raises(ValueError, match="confounds determine the features"):
        decode(make_epochs(X), features, confounds=features, **QUICK)
    length = FeatureSpace(np.arange(20) % 7, names(20))
    few = decode(make_epochs(X), features, confounds=length, test_set=names(5), **QUICK)
    assert few["cumulative"].test is few["cumulative"]
    assert np.isfinite(few["cumulative"].pvalues).all()


def test_a_confound_spaces_cache_is_no_setting():
    X, features = simulate()
    before = Settings(confounds=features, rng=0).key()
    decode(make_epochs(X), features, **QUICK)
    assert Settings(confounds=features, rng=0).key() == before


@pytest.mark.parametrize(
    "values, scoring", [(np.arange(20) % 7, "cosine"), (1, "euclidean")]
)
def test_confounds_that_cannot_be_decoded_are_no_space(values, scoring):
    participants, spaces = make_group(2)
    for epochs in participants.values():
        epochs.metadata["length"] = values
    group = run_study(
        participants, spaces, confounds="length", scoring=scoring, cv=2, **STUDY
    )
    assert group.confounds_left_in.models == ["early", "late"]


def test_a_participant_may_lack_a_held_out_concept():
    participants, spaces = make_group(2)
    participants["p1"] = participants["p1"][1:]
    group = run_study(participants, spaces, test_set=names(6), **STUDY)
    assert group.participants["p1"]["late"].concepts.tolist() == list(names(6)[1:])


def test_own_folds_of_trials_rest_on_refits_and_keep_their_name():
    rng, block = np.random.default_rng(0), np.arange(60) // 5
    epochs = make_epochs(
        rng.normal(size=(60, 4, 2)) + 3 * rng.normal(size=(12, 4, 1))[block]
    )
    epochs.metadata["side"] = block % 2
    folds = [
        (np.flatnonzero(block // 4 != k), np.flatnonzero(block // 4 == k))
        for k in range(3)
    ]
    result = decode_trials(epochs, "side", cv=folds, n_permutations=39, rng=0)
    assert result["cumulative"].test is result["cumulative"]
    assert combine_results([result, result]).models == ["side"]
