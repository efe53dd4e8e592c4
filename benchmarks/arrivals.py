"""How often `find_arrivals` is right on simulated studies, and how long it takes.

    python benchmarks/arrivals.py speed
    python benchmarks/arrivals.py rates --studies 150

The rates come from the simulator's IT space, with activity that no space describes
(``unrelated=1``), 60 concepts and six participants; the first of them is also analysed
alone. The other four spaces' activity is left out unless ``--crowded``.

To keep thousands of studies cheap, only every fifth sensor is used, and the
averages of six trials are drawn directly.
"""

import argparse
from dataclasses import replace
from functools import cache

import mne
import numpy as np
import pandas as pd
from _timing import row, timed

import mne_cumulative as mc
from mne_cumulative.arrivals import filter_noise, time_arrivals
from mne_cumulative.inputs import ConceptData
from mne_cumulative.simulation.signals import SensorModel, draw_noise, sensor_model
from mne_cumulative.simulation.stages import N_FACTORS, SCENARIOS, STAGES

SPACE, BIN, SAMPLES_A_BIN = "IT", 0.02, 4
N_BINS, MORE_BINS = 30, 50  # tmax is 0.6 s, or grows to 1 s


@cache
def few_sensors():
    model, kept = sensor_model(), slice(None, None, 5)
    mixing = model.noise_mixing[kept]
    fields = {name: field[kept] for name, field in model.fields.items()}
    return SensorModel(model.scale[kept], np.linalg.cholesky(mixing @ mixing.T), fields)


def draw_study(scenario, seed, n_bins, crowded):
    """Return the study, and each participant's signal, noise and true energies."""
    study = mc.simulate_study(6, scenario=scenario, unrelated=1, rng=seed)
    times = (np.arange(n_bins * SAMPLES_A_BIN) + 0.5) * BIN / SAMPLES_A_BIN
    study = replace(study, times=times, _sensors=few_sensors())
    in_space = np.repeat([name == SPACE for name in STAGES], N_FACTORS)
    own, others, people = np.flatnonzero(in_space), np.flatnonzero(~in_space), []
    for index in range(len(study.participants)):
        rng = np.random.default_rng([seed, index])
        _, factors, responses = study._draw_signal(index, rng)
        energy = np.sum(responses[own] ** 2, axis=1)
        if not crowded:
            responses[others] = 0
        binned = responses.reshape(*responses.shape[:2], n_bins, -1).mean(axis=-1)
        noise = draw_noise(study._sensors, 2 * len(factors), n_bins, 1 / BIN, rng)
        noise, other = np.split(noise / np.sqrt(study.n_repeats), 2)
        # The second draw stands in for the residuals of repeated trials.
        covariances = other @ other.mT
        people.append((np.tensordot(factors, binned, 1), noise, covariances, energy))
    return study, people


def analyse(study, people, level, n_bins, seed):
    data = [
        ConceptData(
            (signal + level * noise)[..., :n_bins],
            np.array(study.concepts),
            BIN * np.arange(1, n_bins + 1),
            BIN,
            np.full(len(signal), study.n_repeats),
            list(map(str, range(signal.shape[1]))),
            noise=covariances * level**2 * n_bins / signal.shape[2],
        )
        for signal, noise, covariances, _ in people
    ]
    data = [filter_noise(one) for one in data]
    return time_arrivals(data, {SPACE: study.features[SPACE]}, rng=seed)[SPACE]


def planted_onsets(study, people):
    """Find where each factor's noise-free energy first reaches half its peak."""
    onsets = []
    for energy in sum(person[-1] for person in people):
        at = max(1, np.argmax(energy >= energy.max() / 2))
        around = slice(at - 1, at + 1)
        onsets.append(np.interp(energy.max() / 2, energy[around], study.times[around]))
    return np.sort(onsets)


def score(result, planted):
    """Match onsets by order if all were found, and else each with the nearest."""
    if not result.n_dimensions:
        return dict(verdict=result.verdict, dimensions=0)
    truth = planted
    if result.n_dimensions != len(planted):
        truth = planted[np.abs(result.onsets[:, None] - planted).argmin(axis=1)]
    low, high = result.intervals.T
    return dict(
        verdict=result.verdict,
        dimensions=result.n_dimensions,
        error=1000 * (result.onsets[-1] - planted[-1]),
        covered=np.mean((low <= truth) & (truth <= high)),
        width=1000 * np.median(high - low),
    )


def rates(n_studies, scenarios, levels, crowded):
    for scenario in scenarios:
        in_turn, rows = SCENARIOS[scenario].in_turn, []
        for seed in range(n_studies):
            drawn = MORE_BINS if in_turn else N_BINS
            study, group = draw_study(scenario, seed, drawn, crowded)
            jobs = [(size, level, N_BINS) for size in (6, 1) for level in levels]
            jobs += [(6, levels[-1], MORE_BINS)] * in_turn
            for size, level, n_bins in jobs:
                result = analyse(study, group[:size], level, n_bins, seed)
                cell = dict(participants=size, noise=round(level, 2), tmax=n_bins * BIN)
                rows.append(cell | score(result, planted_onsets(study, group[:size])))
        table = pd.DataFrame(rows)
        cells = ["participants", "noise", "tmax"]
        summary = pd.crosstab([table[c] for c in cells], table["verdict"], normalize=0)
        summary = 100 * summary
        summary["dimensions"] = table.groupby(cells)["dimensions"].mean()
        if scenario != "none":
            summary["last onset's error"] = table.groupby(cells)["error"].median()
            summary["coverage"] = 100 * table.groupby(cells)["covered"].mean()
            summary["width"] = table.groupby(cells)["width"].median()
        print(f"\n{scenario}, {n_studies} studies (percent; ms)")
        print(summary.round(1).to_string(), flush=True)


def speed():
    """Time 19 participants and five spaces, four of them with CORnet-S's widths."""
    study = mc.simulate_study(19, n_repeats=2, sfreq=50, tmin=0, rng=0)
    rng, spaces = np.random.default_rng(0), dict(study.features)
    for name, width in dict(V1=200_704, V2=100_352, V4=50_176, IT=25_088).items():
        narrow = spaces[name].vectors.reshape(60, 3, -1)[:, [0, 1, 2, 0, 1]]
        narrow = narrow.reshape(300, -1).astype(np.float32)
        vectors = narrow @ rng.standard_normal((narrow.shape[1], width), np.float32)
        vectors += 5 * rng.standard_normal(vectors.shape, np.float32)
        labels = np.repeat(study.concepts, 5)
        spaces[name] = mc.FeatureSpace(vectors, labels, n_components="all")
    epochs = [study.epochs(name) for name in study.participants]
    seconds, results = timed(
        lambda: mc.find_arrivals(epochs, spaces, picks="grad", rng=0)
    )
    note = ", ".join(f"{name} {result.verdict}" for name, result in results.items())
    row("find_arrivals, 19 participants x 5 spaces", seconds, note=note)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=["speed", "rates"], nargs="?", default="speed")
    parser.add_argument("--studies", type=int, default=150)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument(
        "--noise",
        nargs="+",
        type=float,
        default=[1 / 3, 1],
        help="amplitudes, relative to the simulator's default",
    )
    parser.add_argument("--crowded", action="store_true", help="keep the other spaces")
    arguments = parser.parse_args()
    mne.set_log_level("WARNING")
    if arguments.job == "speed":
        speed()
    else:
        rates(
            arguments.studies, arguments.scenarios, arguments.noise, arguments.crowded
        )
