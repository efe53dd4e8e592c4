from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from statsmodels.regression.mixed_linear_model import MixedLM

from mne_cumulative.stats import fit_plateau_model

DATA = Path(__file__).parent / "data"
TABLES = list(pd.read_csv(DATA / "tables.csv")["table"].unique())


def from_r(kind, name):
    rows = pd.read_csv(DATA / f"{kind}.csv")
    return rows[rows.pop("table") == name].dropna(axis=1, how="all")


def simulate(n_participants, n_models, n_concepts, concept_sd=0.05, seed=0):
    rng = np.random.default_rng(seed)
    shape = n_participants, n_models, n_concepts
    plateaus = rng.normal(0.4, 0.1, shape) + rng.normal(0, concept_sd, n_concepts)
    index = pd.MultiIndex.from_product(
        map(range, shape), names=["participant", "model", "concept"]
    )
    return pd.DataFrame({"plateau": plateaus.ravel()}, index).reset_index()


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("unit", [1, 1e-3])
def test_matches_r(name, unit):
    table = from_r("tables", name).sample(frac=1, random_state=int(unit))
    fit = fit_plateau_model(table.assign(plateau=table["plateau"] * unit))
    assert fit.n_missing == table["plateau"].isna().sum()
    assert list(fit.means.index) == list(table["model"].unique())

    def check(found, expected, columns, scale=1):
        assert len(found) == len(expected)
        found = found.loc[expected.index, columns] / scale
        assert_allclose(found, expected[columns], rtol=1e-3, atol=1e-9)

    anova = from_r("anova", name).set_index("term")
    check(fit.anova, anova, ["F", "df1", "df2", "p"])
    assert_allclose(fit.anova.loc[anova.index, "F"], anova["F"], atol=1e-3, rtol=0)
    sds = anova[["concept_sd", "residual_sd"]].iloc[0]
    assert_allclose([fit.concept_sd, fit.residual_sd], sds * unit, 1e-4, 1e-3 * unit)
    assert (sds["concept_sd"] < 1e-3) == ("zero" in name)

    means = from_r("means", name)
    if "participant" in table:
        per_model, per_participant = means["participant"].isna(), means["model"].isna()
        pairs = [
            (fit.means, means[per_model]),
            (fit.participant_means, means[per_participant]),
            (fit.cell_means, means[~per_model & ~per_participant]),
        ]
        assert list(fit.participant_means.index) == list(table["participant"].unique())
    else:
        assert fit.participant_means is fit.cell_means is None
        pairs = [(fit.means, means)]
    for found, expected in pairs:
        expected = expected.set_index(list(found.index.names))
        check(found, expected, ["mean", "se", "low", "high"], unit)
        check(found, expected, ["df"])

    contrasts = from_r("contrasts", name).set_index("pair")
    found = fit.contrasts.copy()
    a, b = found["model_a"], found["model_b"]
    same_way = (a + " - " + b).isin(contrasts.index)
    found["estimate"] *= np.where(same_way, 1, -1)
    found.index = np.where(same_way, a + " - " + b, b + " - " + a)
    check(found, contrasts, ["estimate", "se"], unit)
    check(found, contrasts, ["df", "p"])

    onsets = from_r("onsets", name).set_index("model")
    check(fit.test_onsets(dict(onsets["onset"] * unit)), onsets, ["t", "p"])


@pytest.mark.filterwarnings(
    "ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning"
)
@pytest.mark.parametrize("seed, concept_sd", [(0, 0), (1, 0.01), (2, 0.05), (3, 3)])
def test_variances_match_statsmodels(seed, concept_sd):
    table = simulate(3, 2, 15, concept_sd, seed).sample(frac=0.8, random_state=seed)
    cells = pd.get_dummies(2 * table["participant"] + table["model"], dtype=float)
    theirs = MixedLM(10 * table["plateau"], cells, table["concept"])
    theirs = theirs.fit(reml=True, method="powell", ftol=1e-14)
    ours = fit_plateau_model(table)
    assert_allclose(ours.residual_sd, theirs.scale**0.5 / 10, 1e-4)
    assert_allclose(ours.concept_sd, theirs.cov_re.iloc[0, 0] ** 0.5 / 10, 1e-4, 1e-5)


def test_the_papers_size():
    table = simulate(19, 5, 60)
    table["plateau"] += 0.02 * table["model"]
    fit = fit_plateau_model(table)
    assert_array_equal(fit.anova["df1"], [4, 18, 72])
    assert_allclose(fit.anova["df2"], 5546, atol=0.01)
    assert_allclose(fit.means["mean"], table.groupby("model")["plateau"].mean())
    by_t = fit.contrasts.sort_values("t")["p"]
    assert by_t.is_monotonic_increasing
    assert 0 < by_t.iloc[0] < 1e-30


def test_two_models_are_a_paired_t_test():
    table = simulate(1, 2, 30, concept_sd=0.2)
    paired = stats.ttest_rel(*table["plateau"].to_numpy().reshape(2, 30))
    fit = fit_plateau_model(table)
    assert list(fit.anova.index) == ["model"]
    assert_allclose(fit.cell_means, fit.means)
    assert_allclose(
        fit.contrasts.loc[0, ["t", "df", "p"]].astype(float),
        [paired.statistic, 29, paired.pvalue],
        rtol=1e-5,
    )


def test_one_model():
    table = simulate(1, 1, 30)
    fit = fit_plateau_model(table)
    assert fit.anova.empty
    assert fit.contrasts.empty
    assert np.isnan(fit.concept_sd)
    assert "PlateauModel" in repr(fit)
    expected = stats.ttest_1samp(table["plateau"], 0.38, alternative="greater")
    assert_allclose(
        fit.test_onsets({0: 0.38}).loc[0, ["t", "df", "p"]],
        [expected.statistic, 29, expected.pvalue],
    )

    table = simulate(3, 1, 30)
    swapped = table.rename(columns=dict(model="participant", participant="model"))
    anova = fit_plateau_model(table).anova
    assert list(anova.index) == ["participant"]
    assert_allclose(anova, fit_plateau_model(swapped).anova)


def test_onsets_that_are_missing_or_unknown():
    table = simulate(1, 3, 10).astype(dict(model="category", plateau="Float64"))
    table.loc[0, "plateau"] = pd.NA
    fit = fit_plateau_model(table)
    tests = fit.test_onsets({2: np.nan, 0: 0.1})
    assert list(tests.index) == [0, 2]
    assert tests["p"][0] < 1e-4
    assert np.isnan(tests["p"][2])
    with pytest.raises(ValueError, match="No models.*V1"):
        fit.test_onsets({"V1": 0.2})


@pytest.mark.parametrize(
    "change, match",
    [
        (lambda t: pd.concat([t, t[:2]]), "2 duplicate rows"),
        (lambda t: t.drop(columns="participant"), "duplicate rows"),
        (lambda t: t.drop(columns="concept"), "lacks.*concept"),
        (lambda t: t[:0], "no rows"),
        (lambda t: t.assign(plateau="0,4"), "must hold numbers"),
        (lambda t: t.assign(plateau=np.inf), "inf"),
        (lambda t: t.assign(model=t["model"].where(t.index > 0)), "missing labels"),
        (lambda t: t[5:], r"no plateau at all for \[\(0, 0\)\]"),
        (lambda t: t.assign(plateau=t["plateau"].where(t["model"] > 0)), "no plateau"),
        (lambda t: t.assign(plateau=0.1), "no variation"),
        (
            lambda t: t.assign(plateau=0.02 * (t["concept"] + t["model"])),
            "no variation",
        ),
        (lambda t: t[t["concept"] == 0], "too few concepts"),
    ],
)
def test_bad_tables(change, match):
    with pytest.raises(ValueError, match=match):
        fit_plateau_model(change(simulate(2, 3, 5)))
