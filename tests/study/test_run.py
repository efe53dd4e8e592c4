import gc
import os
import weakref
from functools import partial
from pathlib import Path

import joblib
import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import make_epochs, simulate
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from study_data import DiesOnce, make_group

from mne_cumulative import (
    FeatureSpace,
    ZeroShotRegressor,
    decode,
    read_study,
    run_study,
)
from mne_cumulative.features.targets import ConceptTargets
from mne_cumulative.study import concepts, store
from mne_cumulative.study.loading import name_participants

OPTIONS = dict(
    concepts="item", n_permutations=19, tmax=0.08, generalize=False, arrivals=False
)


def assert_same(one, other):
    assert list(one.participants) == list(other.participants)
    pairs = zip(
        (one.grand_average, *one.participants.values()),
        (other.grand_average, *other.participants.values()),
        strict=True,
    )
    for ours, theirs in pairs:
        for model, result in ours.items():
            for kind, window in result.items():
                assert_array_equal(window.scores, theirs[model][kind].scores)
                assert_array_equal(window.null, theirs[model][kind].null)


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("results/*/*.h5")}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_workers_change_nothing(backend):
    inputs = make_group(2)
    with joblib.parallel_config(backend=backend):
        found = run_study(*inputs, n_jobs=2, **OPTIONS)
    assert_same(found, run_study(*inputs, **OPTIONS))


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_dask_with_a_worker_that_dies(tmp_path):
    distributed = pytest.importorskip("distributed")
    inputs, marker = make_group(3), tmp_path / "died"
    fragile = dict(
        OPTIONS, n_permutations=1, cv=2, estimator=DiesOnce(marker, os.getpid())
    )
    expected = [run_study(*inputs, **options) for options in (OPTIONS, fragile)]
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster), joblib.parallel_config(backend="dask"):
        assert_same(run_study(*inputs, **OPTIONS), expected[0])
        assert not marker.exists()
        assert_same(run_study(*inputs, out=tmp_path, **fragile), expected[1])
    assert marker.exists()


def test_reuses_only_what_still_applies(tmp_path):
    participants, spaces = make_group(3)
    first = run_study(participants, spaces, out=tmp_path, **OPTIONS)
    before = stamps(tmp_path)
    assert_same(run_study(participants, spaces, out=tmp_path, **OPTIONS), first)
    assert_same(read_study(tmp_path), first)
    assert stamps(tmp_path) == before and len(before) == 8

    participants["p1"] = make_epochs(participants["p1"].get_data()[::-1])
    with pytest.raises(FileExistsError, match="other data or settings"):
        run_study(participants, spaces, out=tmp_path, **OPTIONS)
    options, n_files = dict(OPTIONS), 8
    for change, n_new in (({}, 4), (dict(rng=1), 8), (dict(cv=4), 8), (None, 4)):
        if change is None:
            spaces["late"] = FeatureSpace(
                spaces["late"].vectors ** 2, spaces["late"].concepts
            )
        options |= change or {}
        again = run_study(participants, spaces, out=tmp_path, overwrite=True, **options)
        assert_same(again, run_study(participants, spaces, **options))
        n_files += n_new
        assert len(stamps(tmp_path)) == n_files
    assert before.items() <= stamps(tmp_path).items()


def test_one_participants_trials_are_in_memory_at_a_time():
    alive = []

    def make(seed):
        gc.collect()
        assert all(reference() is None for reference in alive)
        epochs = make_epochs(simulate(seed=seed)[0])
        alive.append(weakref.ref(epochs))
        return epochs

    run_study([partial(make, seed) for seed in range(3)], simulate()[1], **OPTIONS)
    assert len(alive) == 3


def test_resampling_equals_resampled_epochs():
    X, features = simulate(8, 3, 60)
    epochs = make_epochs(
        np.concatenate([X, X**2]), np.tile(features.labels, 2), 200, -0.1
    )
    group = run_study([epochs], features, resample=True, **OPTIONS)
    expected = decode(
        epochs.copy().resample(50),
        features,
        concepts="item",
        tmax=0.08,
        n_permutations=0,
    )
    found = group.participants["sub-01"]["features"]
    assert_allclose(found["cumulative"].scores, expected["cumulative"].scores)


def test_errors_name_the_participant_before_any_work(tmp_path):
    participants, spaces = make_group(2)
    participants["../x"] = make_epochs(np.ones((20, 10, 2)))
    with pytest.raises(ValueError, match=r"Participant '\.\./x': The windows end"):
        run_study(participants, spaces, out=tmp_path, **OPTIONS)
    assert not list(tmp_path.iterdir())
    run_study(participants, spaces, out=tmp_path / "a", **OPTIONS | dict(tmax=0.04))
    assert len(stamps(tmp_path / "a")) == 8 and len(list(tmp_path.iterdir())) == 1


def test_participants_are_named_after_their_files():
    assert list(name_participants(["a/s1-epo.fif", "b/s2_epo.fif.gz"])) == ["s1", "s2"]
    assert list(name_participants(["s1/meg/x-epo.fif", "s2/meg/x-epo.fif"])) == [
        "s1/meg",
        "s2/meg",
    ]
    with pytest.raises(ValueError, match="given twice"):
        name_participants(["s1-epo.fif", "./s1-epo.fif"])


def test_format_version_1_opens_whole():
    saved = read_study(Path(__file__).parents[1] / "data" / "study-v1")
    X, features = simulate()
    expected = decode(make_epochs(X), features, concepts="item", n_permutations=0)
    for results in (saved.participants["sub-01"], saved.grand_average):
        assert_allclose(
            results["features"]["cumulative"].scores, expected["cumulative"].scores
        )


def test_format_version_2_opens_whole():
    saved = read_study(Path(__file__).parents[1] / "data" / "study-v2")
    participants, spaces = make_group(2)
    options = dict(concepts="item", tmax=0.06, cv=2, n_permutations=0)
    early, late = spaces.values()
    for group, confounds in ((saved, late), (saved.confounds_left_in, None)):
        expected = decode(participants["p1"], early, confounds=confounds, **options)
        found = group.participants["p1"]["early"]["cumulative"]
        assert_allclose(found.scores, expected["cumulative"].scores)
        assert found.information.null.shape == (3, 3)
    assert saved.arrivals["early"].n_participants == 2


def test_settings_count_by_what_they_do(tmp_path):
    inputs = make_group(1)
    run = partial(run_study, *inputs, out=tmp_path, **OPTIONS)
    run()
    before = stamps(tmp_path)
    run(
        scoring="euclidean",
        n_permutations=np.int64(19),
        windows=["cumulative", "sliding"],
    )
    assert stamps(tmp_path) == before
    results = []
    for power in (1, 3, 3):  # one function, as if edited between runs
        prepare = FunctionTransformer(lambda X, power=power: X**power)
        options = dict(cv=ShuffleSplit(2), n_permutations=1, overwrite=True)
        results.append(run(estimator=make_pipeline(prepare, Ridge()), **options))
    assert len(stamps(tmp_path)) == 3 * len(before)
    assert_same(*results[1:])


def test_a_damaged_result_is_computed_again(tmp_path):
    inputs = make_group(1)
    first = run_study(*inputs, out=tmp_path, **OPTIONS)
    next(iter(stamps(tmp_path))).write_bytes(b"")
    run_study(*inputs, out=tmp_path, **OPTIONS)
    assert_same(read_study(tmp_path), first)


def test_jobs_leave_the_log_level_alone():
    def job(inputs):  # as when threads end in another order than they began
        mne.set_log_level("ERROR")
        return inputs

    level = mne.utils.logger.level
    store.Store(None).run({"a": store.Job(job, {"x": 1}, {"x": ""})}, None, "Work")
    assert mne.utils.logger.level == level


def test_one_warning_for_the_whole_study():
    estimator = ZeroShotRegressor(alphas=[1e3, 1e4])
    with pytest.warns(RuntimeWarning, match="est of alphas") as caught:
        run_study(*make_group(3), estimator=estimator, **OPTIONS)
    assert len(caught) == len({str(warning.message) for warning in caught})


def test_folds_and_test_sets():
    participants, spaces = make_group(2)
    folds = ShuffleSplit(2, random_state=0).split(np.arange(20))
    group = run_study(participants, spaces, cv=folds, **OPTIONS)
    assert len(group.participants["p1"]["late"].folds) == 2
    group = run_study(participants, spaces, test_set=["c0001", "c0002"], **OPTIONS)
    assert group.grand_average["late"].concepts.tolist() == ["c0001", "c0002"]
    with pytest.raises(ValueError, match="combine_results"):
        run_study(participants, spaces, test_set=participants["p0"], **OPTIONS)


def test_a_splitters_own_generator_gives_all_the_same_folds():
    cv = KFold(4, shuffle=True, random_state=np.random.RandomState(0))
    group = run_study(*make_group(2), cv=cv, **OPTIONS)
    for result in group.results_of("late"):
        assert_array_equal(result.folds, group.grand_average["late"].folds)


def test_one_participant_is_decoded_once(monkeypatch):
    calls, decode_concepts = [], concepts.decode_concepts
    monkeypatch.setattr(
        concepts, "decode_concepts", lambda *a: calls.append(a) or decode_concepts(*a)
    )
    group = run_study(*make_group(1), **OPTIONS | dict(generalize=True))
    own, mean = group.participants["p0"]["late"], group.grand_average["late"]
    assert len(calls) == 1 and [*own, "generalizing"] == list(mean)
    assert_array_equal(own["cumulative"].null, mean["cumulative"].null)


@pytest.mark.parametrize("cv", [None, ShuffleSplit(3, test_size=5)])
def test_target_spaces_are_fitted_once_and_few_are_sent(monkeypatch, cv):
    participants, spaces = make_group(6)
    lacking = {k: e[np.arange(20) != int(k[1])] for k, e in participants.items()}
    fits, sent, fit = [], [], ConceptTargets._fit

    def counted(self, train, axes):
        fits.append((self.rows.tobytes(), train.tobytes(), axes))
        return fit(self, train, axes)

    def as_finished(calls, n_jobs):
        sent.append(len(fits))
        return (call() for call in calls)

    monkeypatch.setattr(ConceptTargets, "_fit", counted)
    monkeypatch.setattr(store, "_as_finished", as_finished)
    options = dict(concepts="item", n_permutations=20, arrivals=False, cv=cv)
    run_study(lacking, spaces["early"], **options)
    assert len(fits) == len(set(fits)) and sent == [3 if cv else 14]
