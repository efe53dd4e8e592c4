"""
Could noise alone look like accumulation?
=========================================

Yes, to two tempting shortcuts: a paired t test of cumulative against sliding windows,
and a plateau read off any curve. Here both meet simulated data in which all concepts
evoke the same response, so that there is nothing to decode.
"""

# %%
# We give each target dimension its own ridge penalty, as the paper's authors did. The
# default is one penalty for all.

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import mne_cumulative as mc

study = mc.simulate_study(n_concepts=30, scenario="none", tmax=0.4, rng=3)
epochs, features = study.epochs(), study.features["semantic"]
result = mc.decode(
    epochs,
    features,
    picks="grad",
    estimator=mc.ZeroShotRegressor(alpha_per_target=True),
    n_permutations=200,
    rng=0,
    verbose=False,
)
fig = result.plot()

# %%
# Cumulative windows score better than sliding ones, yet neither beats chance: short
# windows just overfit more. So the paired t falls well below zero with no signal.
# The permutation test refits everything on shuffled concepts, and so expects as much.

contrast = result.contrasts["sliding"]
critical = stats.t.isf(0.025, len(result.concepts) - 1)
ms = 1000 * result.times

fig, ax = plt.subplots(figsize=(6.5, 3.8), layout="constrained")
low, high = np.percentile(contrast.null, [2.5, 97.5], axis=0)
ax.fill_between(ms, low, high, color="0.85", label="95% of permutations")
ax.plot(ms, contrast.t, color="black", label="observed")
ax.hlines([-critical, critical], 0, ms[-1], "0.35", ":", label="t test, p = 0.05")
ax.set(xlabel="End of window (ms)", ylabel="Paired t, cumulative against sliding")
fig.legend(loc="outside upper center", ncols=3, frameon=False)

print(f"Of {len(ms)} windows, significant by")
print("  a t test against zero:", np.sum(abs(contrast.t) > critical))
print("  permutation, uncorrected:", np.sum(contrast.pvalues < 0.05))
print("  permutation, corrected:", np.sum(contrast.pvalues_corrected < 0.05))

# %%
# Noise has plateaus too, since a wandering curve has a best point. The headline
# plateau is therefore given only where decoding beats chance.

plateaus = result.plateau_table()["plateau"]
print(f"Mean of the concepts' plateaus: {1000 * plateaus.mean():.0f} ms")
print("result.plateau():", result.plateau())

# %%
# :func:`~mne_cumulative.find_arrivals` asks about accumulation directly. Without
# information it says so, and claims neither accumulation nor maintenance.

print(mc.find_arrivals(epochs, features, picks="grad", rng=0, verbose=False).summary)
