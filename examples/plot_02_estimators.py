"""
Does a longer window help my own decoder?
=========================================

:class:`~mne_cumulative.CumulativeSlidingEstimator` goes wherever
:class:`mne.decoding.SlidingEstimator` does, around any scikit-learn estimator.
:class:`~mne_cumulative.ZeroShotRegressor` goes inside either, and inside
:class:`mne.decoding.GeneralizingEstimator`. The data are simulated.
"""

# %%
# Wider bins keep the example quick. A window's time is its end.

import matplotlib.pyplot as plt
from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mne_cumulative as mc

study = mc.simulate_study(tmax=0.8, rng=3)
epochs = mc.bin_epochs(study.epochs(), bin_width=0.04, picks="grad")
X, concepts = epochs.get_data(), epochs.metadata["concept"].to_numpy()
ms = 1000 * (epochs.times + 0.04)


def compare(estimator, y, cv, scoring=None):
    """Plot an estimator's scores in both kinds of window."""
    _, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    for kind, wrapper in [
        ("sliding", SlidingEstimator),
        ("cumulative", mc.CumulativeSlidingEstimator),
    ]:
        decoder = wrapper(estimator, scoring=scoring, verbose=False)
        scores = cross_val_multiscore(decoder, X, y, groups=concepts, cv=cv).mean(0)
        ax.plot(ms, scores, color=mc.WINDOW_COLORS[kind], label=kind)
        print(f"{kind}: best {scores.max():.2f}, last {scores[-1]:.2f}")
    ax.set_xlabel("End of window (ms)")
    ax.legend(frameon=False)
    return ax


# %%
# A classifier
# ------------
# Can single trials tell the category? The folds keep each concept's trials together,
# so the classifier cannot succeed by recognising a concept it was trained on.

category = epochs.metadata["category"].to_numpy()
classifier = make_pipeline(StandardScaler(), RidgeClassifier(alpha=1000))
ax = compare(classifier, category, StratifiedGroupKFold(4), "balanced_accuracy")
ax.axhline(1 / len(set(category)), color="0.35", ls="--", lw=1)
_ = ax.set(ylabel="Balanced accuracy", title="Category (dashed: chance)")

# %%
# Zero-shot regression
# --------------------
# Given a feature space, the regressor takes concept labels as ``y``. Its score is minus
# the distance to the true vector, as higher is better in scikit-learn.

regressor = mc.ZeroShotRegressor(study.features["IT"])
ax = compare(regressor, concepts, GroupKFold(5))
_ = ax.set(ylabel="Minus the distance (z units)", title="IT features")

# %%
# The same regressor, trained on one bin and tested on each. The planted patterns change
# quickly until 230 ms and slowly after that, so the diagonal widens.

decoder = GeneralizingEstimator(regressor, verbose=False)
scores = cross_val_multiscore(decoder, X, concepts, groups=concepts, cv=GroupKFold(5))
matrix = scores.mean(0)

fig, ax = plt.subplots(figsize=(5.4, 4), layout="compressed")
mesh = ax.pcolormesh(ms, ms, matrix, vmin=matrix[0, 0])  # the first bin has no signal
ax.set(xlabel="Test window (ms)", ylabel="Training window (ms)", aspect="equal")
_ = fig.colorbar(mesh, label="Minus the distance (z units)", extend="min")

# %%
# :func:`~mne_cumulative.decode` does all three zero-shot analyses in one call, and adds
# permutation tests.
