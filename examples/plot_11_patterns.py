"""
Which sensors carry the decoded information?
============================================

A decoder's weights also cancel noise, so they do not show where the signal is.
Activation patterns do (Haufe et al., 2014). Here we check them against a simulation,
with V1 features at the occipital pole and IT features in inferior temporal cortex.
"""

# %%
# There is one pattern for each decoded dimension, as an :class:`mne.Evoked`. We take
# the first five principal components, since five factors are planted in each space.

import matplotlib.pyplot as plt
import mne
import numpy as np

import mne_cumulative as mc

study = mc.simulate_study(n_repeats=18, tmax=0.5, spacing="ico3", rng=3)
epochs = study.epochs().pick("mag")
patterns = {
    model: mc.compute_patterns(epochs, study.features[model], dimensions=range(5))
    for model in ("V1", "IT")
}
fig = patterns["V1"][0].plot(time_unit="ms", titles="Pattern of V1's first component")

# %%
# A component's sign is arbitrary, so we sum up a space by the root mean square over its
# components and bins. Beside it is how strongly each sensor sees the planted patch.

forward = mne.pick_types_forward(study.forward, meg="mag")
# sphinx_gallery_thumbnail_number = 2
fig, axes = plt.subplots(2, 2, figsize=(7, 5.5), layout="constrained")
for row, (model, evokeds) in zip(axes, patterns.items(), strict=True):
    found = np.sqrt(np.mean([evoked.data**2 for evoked in evokeds], axis=(0, 2)))
    patch = study.patches[model]
    gains = mne.forward.restrict_forward_to_label(forward, [patch.lh, patch.rh])
    planted = np.linalg.norm(gains["sol"]["data"], axis=1)
    for ax, values, title, unit in [
        (row[0], 1e15 * found, "found", "RMS pattern (fT)"),
        (row[1], planted / planted.max(), "planted", "Relative sensitivity"),
    ]:
        image, _ = mne.viz.plot_topomap(
            values, epochs.info, axes=ax, cmap="viridis", contours=0, show=False
        )
        ax.set_title(f"{model}: {title}")
        fig.colorbar(image, label=unit, shrink=0.7)
    print(f"{model}: found and planted, r = {np.corrcoef(found, planted)[0, 1]:.2f}")

# %%
# The match cannot be perfect. Successive spaces share factors, so a pattern also shows
# the patches of the other spaces.
