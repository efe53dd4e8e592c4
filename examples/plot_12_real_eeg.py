"""
Real EEG: from arrays to findings, with and without denoising
=============================================================

A person looks at a square that flickers between black and white. Can their EEG tell
which sequence of 18 screen frames (300 ms) was shown, for a sequence that the decoder
has never seen? The frames arrive one after another, so information must build up.

The recording is participant 1 of Thielen, Marsman, Farquhar and Desain (2021), `From
full calibration to zero training for a code-modulated visual evoked potentials for
brain-computer interface <https://doi.org/10.1088/1741-2552/abecef>`__. It comes with
Jordy Thielen's PyntBCI package (BSD-3 licence): ``pip install pyntbci==1.8.3``.
"""

# %%
# The arrays
# ----------
# There are 100 runs of EEG, on 8 channels at 240 Hz. Each run shows one of 20 codes, a
# sequence of 126 frames that lasts 2.1 s, five times over.

from importlib.metadata import distribution

import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd

import mne_cumulative as mc

fname = distribution("pyntbci").locate_file("pyntbci/data/thielen2021_sub-01.npz")
with np.load(fname) as arrays:
    runs, shown, sfreq = arrays["X"], arrays["y"], float(arrays["fs"])
    codes = arrays["V"][:, ::4]  # a frame lasts 4 samples

# %%
# Concepts and their features
# ---------------------------
# A "concept" is here a snippet of 18 frames, and its features are those frames (0 is
# black and 1 white). We cut three snippets from each code, 700 ms apart, so that no
# frame and no EEG sample belongs to two concepts. Otherwise a held-out concept would
# share data with the training set. For the same reason, a sequence of frames that
# occurs twice is used only once.

snippets = {
    f"code{code:02d}_{part}": (code, 42 * part)
    for code in range(20)
    for part in range(3)
}
frames = pd.DataFrame(
    [codes[code, start : start + 18] for code, start in snippets.values()], snippets
).drop_duplicates()
features = mc.FeatureSpace(frames.to_numpy(float), frames.index)

# %%
# Epochs
# ------
# A trial is the 600 ms from a snippet's first frame. We skip each run's first 2.1 s,
# which hold the response to the start of the flicker.

trials, labels = [], []
for name in frames.index:
    code, start = snippets[name]
    for run in runs[shown == code]:
        for cycle in range(1, 5):
            first = 4 * (126 * cycle + start)
            trials.append(run[:, first : first + round(0.6 * sfreq)])
            labels.append(name)

info = mne.create_info(["Fpz", "T7", "O1", "POz", "Oz", "Iz", "O2", "T8"], sfreq, "eeg")
metadata = pd.DataFrame({"snippet": labels})
epochs = mne.EpochsArray(trials, info, metadata=metadata, verbose=False)
print(f"{len(frames)} concepts, {len(epochs)} trials")

# %%
# Decode
# ------
# The default is the published method. ``denoise=True`` learns from the training
# concepts' repeated trials which mixtures of channels are reliable, and lets
# neighbouring bins share their weights. The gain is how much closer to the true frames
# the predictions come than a guess of the mean does.

options = dict(concepts="snippet", n_permutations=500, rng=0, verbose=False)
results = {
    "Default": mc.decode(epochs, features, **options),
    "denoise=True": mc.decode(epochs, features, denoise=True, **options),
}

fig, axes = plt.subplots(1, 2, figsize=(10, 4.2), sharey=True, layout="constrained")
for ax, (name, result) in zip(axes, results.items(), strict=True):
    result.plot(axes=ax, show=False)
    ax.set_title(name)
    ax.label_outer()
    gain = result["cumulative"].gain.mean(axis=0)
    time = 1000 * result.times[gain.argmax()]
    print(f"{name}: best gain {gain.max():.1f}% at {time:.0f} ms")
    print("    plateau at", result.summary()["Plateau"])
axes[1].get_legend().remove()

# %%
# Findings
# --------
# One bin tells about few frames, so the sliding gain stays low. The cumulative gain
# grows until the brain has responded to the last frame, about 150 ms after it. Later
# bins add only noise, and responses to other frames. Denoising raises the best gain,
# though not that of every window, and the plateau stays where it was. The tests limit
# the false discovery rate, so do not rely on a lone mark such as that at 80 ms.

for heading, text in results["denoise=True"].summary().items():
    print(f"{heading}: {text}")

# %%
# Where is the information?
# -------------------------
# A pattern is how the EEG changes when one frame is decoded as brighter. Over the
# visual cortex (Oz) it peaks about 160 ms after that frame, wherever the frame is in
# the snippet. Grey lines are the other channels.

chosen = [2, 8, 14]
patterns = mc.compute_patterns(
    epochs, features, dimensions=chosen, concepts="snippet", denoise=True, verbose=False
)
fig, axes = plt.subplots(
    3, figsize=(6, 5), sharex=True, sharey=True, layout="constrained"
)
for ax, frame, pattern in zip(axes, chosen, patterns, strict=True):
    ms = 1000 * pattern.times
    ax.plot(ms, 1e6 * pattern.data.T, color="0.75", lw=1)
    ax.plot(ms, pattern.get_data("Oz", units="uV")[0], color="k", label="Oz")
    ax.axvspan(1000 * frame / 60, 1000 * (frame + 1) / 60, alpha=0.4, label="The frame")
    ax.set(ylabel="µV", title=f"Frame {frame + 1}")
axes[0].legend(frameon=False, ncols=2)
_ = axes[-1].set_xlabel("End of bin (ms)")
