"""
What does the decoder do? (Figure 1b)
=====================================

The paper's Figure 1b shows the method: train on all concepts but one, predict the
vector of the one left out, measure the distance, and repeat for ever longer windows.
"""

# %%

import matplotlib.pyplot as plt

import mne_cumulative as mc

fig = mc.plot_method()

# %%
# Here is one such fold, on simulated data. The decoder never sees the concept that it
# is asked about, but its guess is a vector, so we can name the nearest concepts.

study = mc.simulate_study(tmax=0.8, rng=3)
epochs, features = study.epochs(), study.features["semantic"]
averages = mc.average_concepts(mc.bin_epochs(epochs, tmax=0.5, picks="grad"))
X = averages.get_data().reshape(len(averages), -1)  # the window from 0 to 500 ms
y = averages.metadata["concept"].to_numpy()

regressor = mc.ZeroShotRegressor(features).fit(X[1:], y[1:])
print("Left out:", y[0])
print("Nearest to the prediction:", *regressor.predict_concepts(X[:1], y, k=5)[0])

# %%
# :func:`~mne_cumulative.decode` repeats that for all concepts and windows. Each concept
# has its own curve, and so its own plateau. The paper reports their mean.

result = mc.decode(epochs, features, picks="grad", n_permutations=0, verbose=False)
plateaus = 1000 * result.plateau_table()["plateau"]
planted = 1000 * study.truth.loc["semantic", "complete"]

fig, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.4), layout="constrained")
color = mc.WINDOW_COLORS["cumulative"]
left.plot(1000 * result.times, result["cumulative"].scores[0], color=color)
left.axvline(plateaus[0], color=color, ls=":", label="plateau")
left.set(
    xlabel="End of window (ms)",
    ylabel="Distance (z units)",
    title=f"One concept: {y[0]}",
)
left.legend(frameon=False)
right.hist(plateaus.dropna(), bins=range(10, 851, 60), color=color)
right.axvline(planted, color="black", ls="--", label="planted")
right.set(xlabel="Plateau (ms)", ylabel="Number of concepts", title="All concepts")
right.legend(frameon=False)

print(f"Planted: complete at {planted:.0f} ms")
print(f"Found: mean plateau at {plateaus.mean():.0f} ms, SD {plateaus.std():.0f} ms")
print("Paper: mean plateau at 439 ms, on the grand average")
