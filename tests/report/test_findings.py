"""Each sentence says what the results hold, and no more."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from oracle import make_epochs, names, simulate
from report_text import read_report
from study_data import make_group

from mne_cumulative import FeatureSpace, decode, decode_trials, find_arrivals, run_study
from mne_cumulative.report import findings
from mne_cumulative.report.words import each, listed, ms, p_value, span

OPTIONS = dict(concepts="item", n_permutations=199, cv=5, rng=0)


def answers(result, arrivals=None):
    return dict(text.split("\n", 1) for text in findings(result, arrivals))


@pytest.fixture(scope="module")
def group():
    return run_study(*make_group(6), refit=False, generalize=False, **OPTIONS)


def test_a_group_leads_with_the_population(group):
    said = answers(group)
    assert list(said)[:4] == [
        "In short",
        "Is there information?",
        "From when?",
        "Does it accumulate?",
    ]
    assert said["In short"].startswith(
        "In the population, there is information about early and late."
    )
    for model in group.models:
        ranges = group.population_ranges().loc[(model, "cumulative"), "text"]
        claim = f"there is information in cumulative windows that end at {ranges} ("
        assert f"For {model}, {claim}" in said["Is there information?"]
        assert group.arrivals[model].summary in said["Does it accumulate?"]
        onset = group.latencies().loc[(model, "onset"), "time"]
        assert f"is {ms(onset)} (95% interval" in said["From when?"]
    assert "6 of 6 participants" in said["Is there information?"]
    assert "The onsets differ" in said["Which feature space explains more?"]
    assert "accumul" not in said["When does decoding stop improving?"]


def test_the_methods_name_what_ran_and_nothing_else(group):
    text = read_report(group).partition("Methods")[2]
    for present in (
        "6 participants",
        "5 random folds",
        "sign flips",
        "information test",
    ):
        assert present in text
    for absent in ("refitted", "confound", "spatial filter", "Searchlight", "mixed"):
        assert absent not in text


def test_a_small_group_says_nothing_of_the_population():
    said = answers(run_study(*make_group(2), generalize=False, **OPTIONS))
    assert said["In short"].startswith("In at least some of these 2 participants")
    assert "population" not in "".join(said.values())


def test_noise_is_reported_as_noise():
    noise = run_study(*make_group(5, signal=0), refit=False, **OPTIONS)
    said = answers(noise)
    assert (
        said["In short"] == "No significant information about early and late was found."
    )
    assert not any(" ms" in text for text in said.values())
    assert "plateau" not in read_report(noise)


def test_too_few_permutations_leave_the_question_undecided():
    X, features = simulate(20, signal=3)
    result = decode(make_epochs(X), features, **OPTIONS | dict(n_permutations=9))
    said = answers(result)
    assert (
        said["In short"]
        == "Whether there is information about the features is undecided."
    )
    assert "needs at least 20 permutations" in said["Is there information?"]


def test_findings_rest_on_the_information_test_unless_the_paper_is_asked_for():
    X, features = simulate(20, signal=3)
    for paper in False, True:
        result = decode(make_epochs(X), features, paper=paper, **OPTIONS)
        # An information test that finds nothing, beside a refit test that does
        blind = {
            kind: replace(w, information=replace(w.information, z=0 * w.information.z))
            for kind, w in result.items()
        }
        said = answers(replace(result, windows=blind))["Is there information?"]
        assert ("there is information" in said) == paper


@pytest.mark.parametrize("no_gain", ["nan", "first"])
@pytest.mark.parametrize("n_participants", [1, 2])
def test_the_papers_plateau_obeys_no_gain(no_gain, n_participants):
    X, features = simulate(24, n_channels=12, n_times=6, signal=3)
    X[..., 1:] = np.random.default_rng(1).normal(size=X[..., 1:].shape)
    everyone = [make_epochs(X + 0.1 * index) for index in range(n_participants)]
    group = run_study(
        everyone, features, paper=True, no_gain=no_gain, generalize=False, **OPTIONS
    )
    plateaus = group.plateau_table(grand_average=True)["plateau"]
    said = answers(group)["When does decoding stop improving?"]
    assert f"is at {ms(round(plateaus.mean(), 3))}" in said
    assert ("without any gain" in said) == (no_gain == "nan")


def test_a_failed_check_leads_and_no_latency_is_given():
    rng = np.random.default_rng(0)
    vectors = np.repeat(rng.normal(size=(6, 5)), 5, 0) + 0.3 * rng.normal(size=(30, 5))
    features, labels = FeatureSpace(vectors, names(30)), np.repeat(names(30), 4)
    drift = rng.normal(size=(120, 12, 1)).cumsum(axis=0)
    epochs = make_epochs(drift + rng.normal(size=(120, 12, 12)), labels, tmin=-0.1)
    result = decode(epochs, features, **OPTIONS)
    arrivals = find_arrivals(epochs, features, concepts="item", rng=0)
    said = answers(result, arrivals)
    assert "not reported" in said.pop("Does it accumulate?")
    assert list(said) == ["A check failed", "In short", "Is there information?"]
    assert len(result.failed_checks) == 2
    assert all(text in said["A check failed"] for text in result.failed_checks.values())
    assert not any(" ms" in text for text in said.values())
    text = read_report(result, arrivals=arrivals)
    assert "plateau" not in text and "arriv" not in text.partition("Methods")[2]


def test_what_was_left_out_is_named():
    rng = np.random.default_rng(0)
    features, everyone = FeatureSpace(rng.normal(size=(24, 3)), names(24)), {}
    for name, labels in dict(ann=names(24)[:12], bo=names(24)[12:]).items():
        X = rng.normal(size=(12, 1, 3))
        X[0] *= 1e3 if name == "bo" else 1
        everyone[name] = make_epochs(X, labels)
    group = run_study(everyone, features, concepts="item", n_permutations=0)
    said, text = answers(group)["What was left out?"], read_report(group)
    assert "1 trial " in said and "c0012" in said and group.no_grand_average in said
    assert "1 channel and 11 to 12 concepts" in text and "(1 from bo)" in text
    assert "was decoded as well" not in text


def test_one_study_with_confounds_answers_with_and_without_them():
    participants, spaces = make_group(5, signal=2)
    columns = pd.DataFrame(spaces["early"].vectors, columns=["a", "b", "c"])
    for epochs in participants.values():
        epochs.metadata = epochs.metadata.join(columns)
    group = run_study(
        participants,
        {"late": spaces["late"]},
        confounds=list(columns),
        refit=False,
        generalize=False,
        **OPTIONS,
    )
    said = answers(group)
    for topic in "late,", "a + b + c,", "late beyond a, b and c,":
        assert f"For {topic} there is information" in said["Is there information?"]
    assert "that for a + b + c" in said["Which feature space explains more?"]
    assert "The linear effect of a, b and c was removed" in read_report(group)


def test_the_methods_cite_a_model_and_say_how_it_was_scaled():
    X, features = simulate()
    origin = dict(model="org/net", revision="abc123", layer="4", pooling="mean")
    spaces = dict(
        net=features.replace(origin=origin, n_components=3),
        scores=features.replace(standardize=False),
    )
    options = dict(concepts="item", n_permutations=0, resample=True)
    text = read_report(decode(make_epochs(X), spaces, **options))
    assert "layer 4 of org/net (revision abc123), averaged over tokens" in text
    assert "of net were z-scored and reduced to 3 principal components" in text
    assert "of scores were centred" in text and "resampled to bins of 20 ms" in text


def test_words():
    assert [listed("a"), listed("ab"), listed("abc")] == ["a", "a and b", "a, b and c"]
    assert listed("abcde", 2) == "a, b and 3 more" and listed("abc", 2) == "a, b and c"
    assert each("for", ["a", "b and c", "a"]) == "for a, and for b and c"
    assert (span([1], "trial"), span([2.0, 1], "trial")) == ("1 trial", "1 to 2 trials")
    assert (ms(-1e-9), p_value(1 / 1001)) == ("0 ms", "p = 0.001")


@pytest.mark.parametrize("target", ["side", "size"])
def test_single_trials_are_described_as_such(target):
    rng = np.random.default_rng(0)
    size = rng.normal(size=60)
    epochs = make_epochs(rng.normal(size=(60, 4, 5)) + 2 * size[:, None, None])
    side = np.where(size > 0, "left", "right")
    epochs.metadata = pd.DataFrame(dict(size=size, side=side, run=np.arange(60) % 5))
    result = decode_trials(epochs, target, groups="run", n_permutations=99, rng=0)
    text = read_report(result)
    assert f"peaks at {result['cumulative'].mean.max():.3f}" in text
    assert "the same run (5 groups)" in text and "99 times, within groups" in text
    assert (f"left ({sum(size > 0)} trials)" in text) == (target == "side")
    for absent in ("concept", "feature", "baseline", "bootstrap", "95% interval"):
        assert absent not in text


def test_results_that_were_analysed_differently_each_get_their_methods():
    X, features = simulate(signal=3)
    options = dict(concepts="item", n_permutations=39)
    results = dict(
        plain=decode(make_epochs(X), features, **options),
        short=decode(make_epochs(X), features, tmax=0.04, denoise=True, **options),
        matrix=decode(make_epochs(X), features, windows="generalizing", **options),
    )
    plain, short = read_report(results).partition("Methods")[2].split(" short We ")
    assert "to 80 ms" in plain and "neighbouring bins" not in plain
    assert "to 40 ms" in short and "neighbouring bins" in short


def test_a_study_of_one_is_a_recording_with_its_own_losses():
    X, features = simulate(20, signal=3)
    X[3] *= 1e3
    said = answers(run_study([make_epochs(X)], features, **OPTIONS))
    assert said["In short"].startswith("In this recording")
    assert said["What was left out?"].endswith("That left no trial of c0003.")
