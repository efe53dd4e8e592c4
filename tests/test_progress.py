"""Progress bars, their forecasts, and stopping."""

import io
import threading
import time
from contextlib import redirect_stderr
from functools import partial

import mne
import pytest
from oracle import make_epochs, simulate
from study_data import make_group

import mne_cumulative as mc
from mne_cumulative import _progress
from mne_cumulative._progress import advance, bar, forecast, part, progress
from mne_cumulative._resources import map_threads
from mne_cumulative.decoding import analysis
from mne_cumulative.study import store


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_nested_work_reports_its_shares(n_jobs):
    def task(_):
        advance(0.25)
        advance(5)  # a wrong estimate never overfills the bar

    shares = []
    with part(1, shares.append):
        items = (list(map_threads(task, "ab", n_jobs, [1, 3])) for _ in "a")
        assert list(progress(items, 1)) == [[None, None]]
    assert sorted(filter(None, shares)) == [1 / 16, 3 / 16, 3 / 16, 9 / 16]


@pytest.mark.parametrize(
    "history, left",
    [
        ([(0, 0)], None),
        ([(0, 0), (1, 0.25)], None),  # too early
        ([(0, 0), (2, 0.0001)], None),  # too little to go by
        ([(0, 0), (2, 0.25)], 6),
        ([(0, 0), (6, 0.0001)], 59994),
        ([(0, 0), (10, 0.001), (15, 0.2), (30, 0.8)], 5),  # compiling is forgotten
        ([(0, 0), (15, 0.25), (15.1, 0.5)], 15.1),  # two workers end together
    ],
)
def test_forecast(history, left):
    assert forecast(history) == pytest.approx(left)


@pytest.fixture
def screen(monkeypatch):
    monkeypatch.setattr(_progress, "_DELAY", 0.01)
    monkeypatch.setattr(_progress, "_SHORTEST_WAIT", 0)
    return io.StringIO()


def wait_for(text, screen):
    for _ in range(3000):
        if text in screen.getvalue():
            return
        time.sleep(0.01)
    pytest.fail(f"{text!r} was not shown: {screen.getvalue()!r}")


def test_one_bar_moves_during_a_long_step(screen):
    with redirect_stderr(screen), mne.use_log_level("INFO"), bar("Outer"):
        wait_for("Outer:   0%", screen)
        assert "left" not in screen.getvalue()
        with part(0.5), bar("Inner"):
            advance(0.5)
            wait_for("Outer:  25%", screen)
    assert "left" in screen.getvalue() and "100%" in screen.getvalue()
    assert "Inner" not in screen.getvalue()


def test_no_bar_below_the_log_level(screen):
    with redirect_stderr(screen), mne.use_log_level("WARNING"), bar("Quiet"):
        time.sleep(0.05)
    assert not screen.getvalue()


@pytest.mark.parametrize("level", ["INFO", "WARNING"])
@pytest.mark.parametrize("where", ["in a task", "between results"])
def test_an_interrupt_stops_the_other_threads(where, level):
    started, stopped = threading.Event(), threading.Event()

    def task(is_first):
        if is_first:
            started.wait(30)
            if where == "in a task":
                raise KeyboardInterrupt
            return
        started.set()
        try:
            for _ in range(6000):
                time.sleep(0.01)
                advance()
        finally:
            stopped.set()

    with mne.use_log_level(level), pytest.raises(KeyboardInterrupt), bar("Work"):
        results = map_threads(task, [True, False], 2)  # a traceback keeps this alive
        for _ in results:
            raise KeyboardInterrupt
    assert stopped.wait(30)


def test_a_study_weighs_its_jobs_and_each_reports_evenly(monkeypatch):
    costs, shares = [], []

    def watched(items, seconds):
        costs.append(seconds)
        with part(1, shares.append):
            yield from progress(items, seconds)

    monkeypatch.setattr(store, "progress", watched)
    mc.run_study(*make_group(2), concepts="item", arrivals=False, n_permutations=200)
    ((with_matrix, first, second),) = costs
    assert with_matrix > first == second
    assert max(shares) < 0.05 and sum(shares) == pytest.approx(1)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_estimators_own_bar_is_not_shown_or_counted(screen, monkeypatch, n_jobs):
    class Own(mc.ZeroShotRegressor):
        def fit(self, X, y):
            return super().fit(X, y)

    monkeypatch.setattr(_progress, "_DELAY", 0)
    X, features = simulate(9, 3, 2)
    options = dict(concepts="item", estimator=Own(), cv=3, n_permutations=9)
    decode = partial(mc.decode, make_epochs(X), features, n_jobs=n_jobs, **options)
    with redirect_stderr(screen):
        decode(verbose="INFO")
    assert "Decoding" in screen.getvalue() and "Fitting:" not in screen.getvalue()
    shares, solve = [], analysis.solve

    def watched(*problem):
        with part(1, shares.append):
            return solve(*problem)

    monkeypatch.setattr(analysis, "solve", watched)
    decode()
    assert max(shares) == pytest.approx(1 / 30)  # a pairing of a fold


def test_no_bar_without_a_console(monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    with mne.use_log_level("INFO"), part(1, (shares := []).append), bar("Work"):
        advance(0.5)
    assert sum(shares) == 1


def test_a_long_fit_shows_a_bar(screen, monkeypatch):
    X, features = simulate(12, 5, 4)
    monkeypatch.setattr(_progress, "_DELAY", 0)
    epochs, item = make_epochs(X), dict(concepts="item")
    rdms = mc.sensor_rdms(epochs, **item)
    model = mc.CumulativeSlidingEstimator(mc.ZeroShotRegressor())
    calls = {
        "Decoding": partial(mc.decode, epochs, features, **item),
        "Fitting": partial(model.fit, X, features.vectors),
        "Sensor RSA": partial(mc.sensor_rsa_test, [rdms] * 5, features),
        "Timing": partial(
            mc.find_arrivals, make_group(1)[0]["p0"], make_group(1)[1], **item
        ),
    }
    for name, call in calls.items():
        with redirect_stderr(screen := io.StringIO()), mne.use_log_level("INFO"):
            call()
        last = screen.getvalue().rstrip().rpartition("\r")[2]
        assert last.startswith(name) and "100%" in last
