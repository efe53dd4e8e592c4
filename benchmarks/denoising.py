"""The gain and the time of ``denoise=True``, against the default.

    python benchmarks/denoising.py [flicker] [simulated] [noise] [time]

``flicker`` is real EEG, and needs ``pyntbci==1.8.3``. The rest is simulated.
"""

import sys
from functools import partial
from importlib.metadata import distribution

import mne
import numpy as np
from _timing import row, timed

import mne_cumulative as mc

mne.set_log_level("WARNING")


def flicker_eeg(participant):
    """Cut a recording into snippets of 18 frames, as the gallery's example does."""
    name = f"pyntbci/data/thielen2021_sub-{participant:02d}.npz"
    arrays = dict(np.load(distribution("pyntbci").locate_file(name)))
    snippets = arrays["V"][:, ::4].reshape(60, 42)[:, :18]
    kept = np.sort(np.unique(snippets, axis=0, return_index=True)[1])
    # Axes: run, channel, cycle of the code, snippet, sample.
    runs = arrays["X"].reshape(100, 8, 5, 3, 168)[:, :, 1:, :, :144]
    trials = runs.transpose(0, 2, 3, 1, 4).reshape(-1, 8, 144)
    labels = np.repeat(3 * arrays["y"].astype(int), 12) + np.tile(np.arange(3), 400)
    used = np.isin(labels, kept)
    epochs = mne.EpochsArray(trials[used], mne.create_info(8, 240, "eeg"))
    return epochs, mc.FeatureSpace(snippets[kept].astype(float), kept), labels[used]


def simulated_meg(scenario, seed):
    study = mc.simulate_study(scenario=scenario, rng=seed)
    return study.epochs().pick("grad"), study.features["semantic"], "concept"


def gains(epochs, features, concepts):
    """Return the cumulative gain in each window, without and with denoising."""
    options = dict(concepts=concepts, cv=10, windows="cumulative", n_permutations=0)
    results = [
        mc.decode(epochs, features, denoise=denoise, rng=0, **options)
        for denoise in (False, True)
    ]
    return np.array([result["cumulative"].gain.mean(axis=0) for result in results])


def show(name, default, denoised):
    ratio = denoised / default
    print(f"{name:<48} best gain {default:5.1f}% -> {denoised:5.1f}% {ratio:5.2f}x")


def flicker():
    for participant in range(1, 6):
        best = gains(*flicker_eeg(participant)).max(axis=1)
        show(f"Flicker EEG, participant {participant}", *best)


def simulated():
    for scenario in "accumulation", "maintenance":
        best = [gains(*simulated_meg(scenario, seed)).max(axis=1) for seed in range(3)]
        show(f"Simulated {scenario}, mean of 3 studies", *np.mean(best, axis=0))


def noise():
    curves = np.array([gains(*simulated_meg("none", seed)) for seed in range(3)])
    for name, each in zip(["default", "denoised"], curves.swapaxes(0, 1), strict=True):
        print(
            f"Simulated noise, 3 studies, {name}: mean gain {each.mean():.2f}%, "
            f"windows from {each.min():.2f}% to {each.max():.2f}%"
        )


def time():
    for name, (epochs, features, concepts) in {
        "Flicker EEG": flicker_eeg(1),
        "Simulated MEG": simulated_meg("accumulation", 0),
    }.items():
        for n_permutations in 0, 1000:
            options = dict(concepts=concepts, n_permutations=n_permutations, rng=0)
            default, _ = timed(partial(mc.decode, epochs, features, **options))
            ours, _ = timed(
                partial(mc.decode, epochs, features, denoise=True, **options)
            )
            note = f"{ours / default:.1f} times the default's {default:.1f} s"
            row(f"{name}, {n_permutations} permutations", ours, note=note)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (flicker, simulated, noise, time)}
    for name in sys.argv[1:] or jobs:
        jobs[name]()
