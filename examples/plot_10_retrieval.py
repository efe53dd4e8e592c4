"""
How soon can we tell which new concept was seen?
================================================

Large data sets often come with a fixed test set, and report retrieval: how often the
true concept is among the five test concepts nearest to the prediction. We simulate 200
concepts, train on 150 and retrieve among the other 50.
"""

# %%

import mne_cumulative as mc

study = mc.simulate_study(n_concepts=200, n_repeats=3, tmax=0.6, rng=3)
epochs, features = study.epochs(), study.features["IT"]
test_set = study.concepts[::4]

result = mc.decode(
    epochs,
    features,
    picks="grad",
    test_set=test_set,
    scoring="top-5",
    rng=0,
    verbose=False,
)
fig = result.plot(gain=False)

print(f"Chance: {5 / len(test_set):.0%}")
for kind in result:
    print(f"{kind} windows, at the end: {result[kind].mean[-1]:.0%}")
print(result.significant_ranges()["text"].to_string())
print("Planted, in seconds:", study.truth.loc["IT"].round(3).to_dict())

# %%
# What were the guesses? The regressor names them, here from the last cumulative window.
# Concepts after the first 60 have numbers for names.

averages = mc.average_concepts(mc.bin_epochs(epochs, picks="grad"))
X = averages.get_data().reshape(len(averages), -1)
y = averages.metadata["concept"].to_numpy()
test = averages.metadata["concept"].isin(test_set).to_numpy()

regressor = mc.ZeroShotRegressor(features).fit(X[~test], y[~test])
guesses = regressor.predict_concepts(X[test], candidates=test_set, k=5)
for concept, best in zip(y[test][:6], guesses, strict=False):
    print(f"{concept}: {', '.join(best)}")
