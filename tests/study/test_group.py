from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import make_epochs, names, simulate
from scipy.stats import ttest_ind, ttest_rel
from sklearn.neighbors import KNeighborsRegressor
from study_data import make_group

from mne_cumulative import (
    FeatureSpace,
    combine_results,
    decode,
    fit_plateau_model,
    read_decoding,
    run_study,
)

OPTIONS = dict(concepts="item", n_permutations=99)


@pytest.fixture(scope="module")
def inputs():
    return make_group()


@pytest.fixture(scope="module")
def group(inputs):
    return run_study(*inputs, **OPTIONS)


def test_equals_decode_on_each_and_on_the_average(inputs, group):
    participants, spaces = inputs
    average = make_epochs(np.mean([e.get_data() for e in participants.values()], 0))
    for epochs, results in (
        (participants["p2"], group.participants["p2"]),
        (average, group.grand_average),
    ):
        expected = decode(epochs, spaces["late"], rng=0, **OPTIONS)["cumulative"]
        assert_allclose(results["late"]["cumulative"].scores, expected.scores)
        assert_allclose(results["late"]["cumulative"].null, expected.null)


def test_planted_order_and_tables(group):
    table = group.plateau_table()
    assert len(table) == 4 * 2 * 20 and table["beats_chance"].all()
    assert_allclose(group.table1(), fit_plateau_model(table).anova)
    assert group.table1().loc["model", "p"] < 1e-6
    means = group.table2()["mean"]
    assert 0.04 < means["early"] < 0.11 and 0.12 < means["late"] < 0.17
    assert group.onset_tests().index.tolist() == ["early", "late"]
    ranges = group.significant_ranges()["text"]
    assert ranges["late", "sliding beats chance"] == "120-160 ms"
    cells = group.plateau_model().cell_means["mean"].to_numpy().reshape(4, 2)
    assert_allclose(group.plateau_correlations(), np.corrcoef(cells.T))
    curves = [
        results["late"]["cumulative"].mean for results in group.participants.values()
    ]
    assert_allclose(group.between_participant_sd()["late"], np.std(curves, 0, ddof=1))


def test_two_spaces_are_compared_as_by_a_paired_t_test(group):
    table = group.plateau_table()
    means = table.pivot_table("plateau", "participant", "model")
    # REML pools the errors where the participants' variance would be negative.
    paired = means.cov().iloc[0, 1] > 0
    expected = (ttest_rel if paired else ttest_ind)(means["early"], means["late"])
    fitted = group.compare_plateaus()
    assert_allclose(fitted.means["mean"], means.mean())
    assert_allclose(
        fitted.contrasts.loc[0, ["t", "df", "p"]].astype(float),
        [expected.statistic, expected.df, expected.pvalue],
        rtol=1e-3,
    )
    alone = combine_results({"p2": group.participants["p2"]})
    with pytest.raises(ValueError, match="two or more participants"):
        alone.compare_plateaus()


def test_figures(group):
    assert len(group.plot_participants("late").axes) == 4
    assert len(group.plot_grand_average().axes) == 2 * 4  # with colour bars
    marker = group.plot_plateaus().axes[0].lines[0]
    assert_allclose(
        marker.get_xdata().astype(float), 1000 * group.onset_tests()["mean"]
    )
    assert len(group.plot_variation().axes[2].lines) == 2
    assert group.plot("early").axes[0].get_title() == "early: mean of 4 participants"


def test_noise_has_no_plateau_model():
    group = run_study(*make_group(signal=0), generalize=False, **OPTIONS)
    assert np.isnan(group.grand_average["late"].plateau().time)
    with pytest.raises(ValueError, match="no feature space beats chance"):
        group.table2()
    assert len(group.plateau_model(significant_only=False).means) == 2


def test_participants_may_lack_channels_and_concepts():
    participants, spaces = make_group(3)
    X = np.array([epochs.get_data() for epochs in participants.values()])
    participants["p0"].info["bads"] = ["3"]
    participants["p1"] = make_epochs(X[1, 1:], np.char.upper(names(20)[1:]))
    group = run_study(participants, spaces, generalize=False, **OPTIONS)
    coverage = group.coverage()
    assert coverage["missing_concepts"].tolist() == ["", "c0000", "", "c0000"]
    assert coverage["missing_channels"].tolist() == ["3", "", "", ""]
    X[0, :, 3] = np.nan
    average = make_epochs(np.nanmean(X, 0)[1:], names(20)[1:])
    expected = decode(average, spaces["early"], concepts="item", n_permutations=0)
    assert_allclose(
        group.grand_average["early"]["sliding"].scores, expected["sliding"].scores
    )
    whole, lacking = (group.participants[p]["early"].permutations for p in ("p0", "p1"))
    assert_array_equal(np.sort(lacking), np.tile(np.arange(19), (99, 1)))
    assert_array_equal((lacking + 1)[whole[:, 1:] > 0], whole[:, 1:][whole[:, 1:] > 0])
    assert group.table1().shape == (3, 4) and len(group.significant_ranges()) == 8


def test_group_test_keeps_its_level_when_responses_are_shared():
    """Participants respond alike to each concept, but not by its features."""
    pvalues = []
    for seed in range(12):
        shared, features = simulate(10, 4, 25, 3, signal=0, seed=seed)
        rng = np.random.default_rng(100 + seed)
        options = dict(windows="sliding", rng=seed, concept_pool=names(10), **OPTIONS)
        results = []
        for missing in range(4):
            X = np.delete(shared + 0.2 * rng.normal(size=shared.shape), missing, 0)
            epochs = make_epochs(X, np.delete(names(10), missing))
            results.append(decode(epochs, features, **options))
        pvalues.extend(combine_results(results).test("features")[0]["sliding"].pvalues)
    assert 0.015 < np.mean(np.array(pvalues) <= 0.05) < 0.09


def test_from_saved_results(inputs, group, tmp_path):
    files = {name: {} for name in group.participants}
    for name, results in group.participants.items():
        for model, result in results.items():
            files[name][model] = tmp_path / f"{name}-{model}.h5"
            result.save(files[name][model])
    assert_allclose(combine_results(files).table2(), group.table2())
    participants, spaces = inputs
    files["p0"] = decode(participants["p0"], spaces, rng=5, **OPTIONS)
    with pytest.raises(ValueError, match="same permutations"):
        combine_results(files).test("late")
    files["p3"] = decode(participants["p3"], spaces, tmax=0.1, **OPTIONS)
    with pytest.raises(ValueError, match="'p3' and the first differ in: times"):
        combine_results(files)


@pytest.mark.filterwarnings("ignore:.*refitted")
@pytest.mark.parametrize(
    "setting, change",
    [
        ("estimator", dict(estimator=KNeighborsRegressor(2), n_permutations=0)),
        ("n_components", dict(n_components=2)),
        ("permute", dict(permute="within-categories")),
        ("window_width", dict(window_width=0.04)),
        ("n_permutations", dict(n_permutations=7)),
        ("cv", dict(cv=3)),
    ],
)
def test_unlike_results_are_refused_by_setting(setting, change):
    saved = next(Path(__file__).parents[1].glob("data/study-v1/results/sub-01/*"))
    X, features = simulate()
    count = read_decoding(saved).settings["n_permutations"]

    def run(n_components=None, **options):
        space = FeatureSpace(
            features.vectors,
            features.concepts,
            n_components=n_components,
            categories=np.arange(len(X)) % 2,
        )
        options = dict(concepts="item", n_permutations=count) | options
        return decode(make_epochs(X), space, **options)

    alike, unlike = run(), run(**change)
    assert len(combine_results([saved, alike]).participants) == 2
    for first in (saved, alike):
        with pytest.raises(ValueError, match=f"'sub-02' .* differ in: .*{setting}"):
            combine_results([first, unlike])
