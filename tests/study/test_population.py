from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import make_epochs, names
from study_data import make_group

import mne_cumulative as mc

OPTIONS = dict(concepts="item", n_permutations=99, cv=4, generalize=False)


@pytest.fixture(scope="module")
def inputs():
    return make_group(6)


@pytest.fixture(scope="module")
def group(inputs):
    return mc.run_study(*inputs, **OPTIONS)


def test_the_planted_effects_hold_in_the_population(group):
    table = group.population_test().query("model == 'late' and window == 'sliding'")
    tests = [result["sliding"].information for result in group.results_of("late")]
    assert_allclose(table["z"], np.mean([test.z for test in tests], 0))
    assert_allclose(table["p_concepts"], group.test("late")[0]["sliding"].test.pvalues)
    texts = group.population_ranges()["text"]
    assert texts["late", "sliding"] == "120-160 ms"
    assert texts["early", "cumulative"] == "40-180 ms"
    shares = group.prevalence()
    assert (shares["n_significant"] == 6).all() and (shares["low"] > 0.6).all()
    assert_allclose(group.latencies()["time"].xs("onset", level=1), [0.04, 0.12])
    onsets = group.latency_differences().set_index("latency").loc["onset"]
    assert onsets["low"] <= onsets["difference"] == -0.08 <= onsets["high"] < 0


def test_gains_are_compared_in_pairs(group):
    row = group.compare_gains(0.08).iloc[0]
    gains = [
        np.mean([result["cumulative"].gain[:, 3] for result in group.results_of(model)])
        for model in group.models
    ]
    assert_allclose([row["gain_a"], row["gain_b"]], gains)
    assert 0 < row["low"] < gains[0] - gains[1] < row["high"] and row["p"] < 0.01


def test_the_plot_has_the_mean_gain_and_the_populations_marks(group):
    early, late = group.plot().axes
    assert early.get_title() == "early"
    lines = {line.get_label(): line for line in late.lines}
    gains = [result["sliding"].gain.mean(0) for result in group.results_of("late")]
    assert_allclose(lines["sliding"].get_ydata(), np.mean(gains, 0))
    assert_allclose(lines["sliding beats chance"].get_xdata(), [120, 140, 160])


@pytest.mark.parametrize("how", ["saved without", "paper"])
def test_the_refit_test_stands_in(group, how):
    change = dict(refit_leads=True) if how == "paper" else dict(information=None)
    results = [
        replace(one, windows={kind: replace(one[kind], **change) for kind in one})
        for one in group.results_of("late")
    ]
    table = mc.combine_results(results).population_test().query("window == 'sliding'")
    values = [-np.vstack([r["sliding"].mean, r["sliding"].null]) for r in results]
    assert_allclose(
        table["z"], np.mean([(v[0] - v.mean(0)) / v.std(0) for v in values], 0)
    )


def test_few_participants_leave_it_undecided(group):
    people = list(group.participants.values())
    four = mc.combine_results(people[:4])
    assert set(four.population_ranges()["text"]) == {"undecided (needs 5 participants)"}
    assert not four.speaks_of_population and four.latencies()["time"].notna().any()
    with pytest.raises(ValueError, match="One participant"):
        mc.combine_results(people[:1]).population_test()


def test_activity_that_all_share_is_no_effect():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(20, 3, 40))
    people = [
        make_epochs(shared + 0.1 * rng.normal(size=shared.shape)) for _ in range(6)
    ]
    space = mc.FeatureSpace(rng.normal(size=(20, 3)), names(20))
    options = OPTIONS | dict(windows="sliding", refit=False, arrivals=False)
    group = mc.run_study(people, space, **options)
    table = group.population_test()
    assert (table["p_participants"] < 0.05).mean() > 0.2 > (table["p"] < 0.05).mean()
    assert table["p_corrected"].min() > 0.05 and group.prevalence()["low"].item() == 0
    assert group.latencies()["reason"].item() == "no window is significant"


def test_confounds_are_removed_and_also_left_in(inputs, tmp_path):
    people, spaces = inputs
    noise = np.random.default_rng(1).normal(size=(20, 3))
    proxy = mc.FeatureSpace(spaces["early"].vectors + 0.5 * noise, names(20))
    options = OPTIONS | dict(confounds=spaces["early"], tmax=0.08, refit=False)
    mc.run_study(people, {"proxy": proxy}, out=tmp_path, **options)
    group = mc.read_study(tmp_path)
    assert group.population_test()["p_corrected"].min() > 0.05
    assert group.arrivals["proxy"].n_dimensions == 0
    plain = group.confounds_left_in
    assert plain.models == ["proxy", "the confounds"]
    assert (plain.population_ranges()["p_corrected"] < 0.05).all()
    assert plain.compare_gains()["difference"].item() < 0


def test_arrivals_equal_find_arrivals(inputs, group):
    expected = mc.find_arrivals(*inputs, concepts="item", rng=0)["late"]
    assert expected.n_dimensions
    assert_allclose(group.arrivals["late"].energy, expected.energy)


def test_information_before_the_stimulus_fails_the_groups_check(inputs):
    people, spaces = inputs
    early = [make_epochs(e.get_data(), tmin=-0.08) for e in people.values()]
    group = mc.run_study(early, spaces, refit=False, arrivals=False, **OPTIONS)
    failed = group.checks()["failed"].xs("before stimulus", level="check")
    assert failed.to_dict() == {"early": True, "late": False}
    assert list(group.failed_checks("early")) == ["before stimulus"]
    assert group.latencies()["sound"].tolist() == [False, False, True, True]


def test_meaning_is_decodable_in_the_noun_eeg(nouns):
    options = OPTIONS | dict(n_permutations=199, refit=False, arrivals=False)
    group = mc.run_study(nouns.participants, nouns.meaning, **options)
    table = group.population_test().query("window == 'cumulative'")
    assert table.query("time > 0.5")["p_corrected"].max() < 0.05
    assert group.coverage()["n_excluded_trials"].sum() == 3
