"""
Can single trials tell two conditions apart?
============================================

:func:`~mne_cumulative.decode_trials` gives the curve of MNE's
:class:`~mne.decoding.SlidingEstimator`, and adds cumulative windows and a permutation
test. The data are simulated.
"""

# %%
# The condition is whether a picture is from one half of the categories or the other.
# Each picture is shown several times, so the folds keep its trials together. Otherwise
# the classifier could succeed by recognising a picture that it was trained on.

import matplotlib.pyplot as plt
import numpy as np
from mne.decoding import SlidingEstimator, cross_val_multiscore
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mne_cumulative as mc

study = mc.simulate_study(tmax=0.6, rng=3)
epochs = mc.bin_epochs(study.epochs(), bin_width=0.04, picks="mag")
category = epochs.metadata["category"]
condition = category.isin(np.unique(category)[::2]).to_numpy()

result = mc.decode_trials(
    epochs, condition, groups="concept", bin_width=0.04, n_permutations=200, rng=0
)
print(result.significant_ranges()["text"])

# %%
# Beside MNE
# ----------
# MNE's estimator, with the same model and folds, gives the same sliding curve.

model = make_pipeline(StandardScaler(), RidgeClassifierCV(result.settings["alphas"]))
folds = [(np.delete(np.arange(len(epochs)), test), test) for test in result.folds]
sliding = SlidingEstimator(model, scoring="roc_auc", verbose=False)
scores = cross_val_multiscore(sliding, epochs.get_data(), condition, cv=folds)
print(f"Largest difference: {np.abs(scores - result['sliding'].scores).max():.1g}")

_, ax = plt.subplots(figsize=(7.4, 3.8), layout="constrained")
ax.plot(1000 * result.times, scores.mean(axis=0), "k+", label="SlidingEstimator")
result.plot(axes=ax, legend=False, show=False)
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
_ = ax.set_title("Single trials of held-out pictures")

# %%
# Where is the difference?
# ------------------------
# The decoder's activation pattern, in the best sliding window.

best = result.times[result["sliding"].mean.argmax()]
(pattern,) = mc.compute_patterns(
    epochs, target=condition, time=best, window="sliding", bin_width=0.04
)
_ = pattern.plot_topomap(pattern.times, size=2.5)
