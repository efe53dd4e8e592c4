"""
Are my pictures or my words decoded first?
==========================================

Feature spaces usually come from the stimuli: a network's responses to the pictures,
and word vectors for their names. This example makes both from files, and needs
``pip install torch``.

So that it runs offline, everything is a stand-in. The brain data are simulated, the
pictures and word vectors are made from the simulation's features, and **the network's
weights are random and untrained**.
"""

# %%
# Stand-in files
# --------------
# Pictures go in one folder for each concept. Ours show the planted V1 features as grey
# tiles. The word vectors are the planted semantic features, in word2vec's text format.

from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import torch
from PIL import Image

import mne_cumulative as mc

study = mc.simulate_study(tmax=0.8, rng=3)
temporary = TemporaryDirectory()
pictures, vectors = Path(temporary.name, "pictures"), Path(temporary.name, "words.vec")

planted = study.features["V1"]
tiles = (128 + 40 * planted.vectors / planted.vectors.std()).clip(0, 255)
for index, (concept, grey) in enumerate(zip(planted.concepts, tiles, strict=True)):
    (pictures / concept).mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(grey.astype("uint8").reshape(8, 16))
    picture = picture.resize((64, 64), Image.Resampling.NEAREST)
    picture.save(pictures / concept / f"{index}.png")

planted = study.features["semantic"]
lines = ["{} {}".format(*planted.vectors.shape)]
for concept, vector in zip(planted.concepts, planted.vectors, strict=True):
    lines.append(" ".join([concept, *vector.round(4).astype(str)]))
vectors.write_text("\n".join(lines) + "\n", encoding="utf-8")

fig, axes = plt.subplots(1, 6, figsize=(8, 1.7), layout="constrained")
for ax, path in zip(axes, sorted(pictures.glob("*/*.png")), strict=False):
    ax.imshow(plt.imread(path), cmap="gray", vmin=0, vmax=1)
    ax.set(title=path.parent.name, xticks=[], yticks=[])

# %%
# From files to feature spaces
# ----------------------------
# Any torch network will do. For the paper's visual spaces, call
# ``mc.cornet_features(pictures)`` instead, which downloads trained weights. Models
# of pictures or text come by name from :func:`~mne_cumulative.pretrained_features`.

torch.manual_seed(0)
network = torch.nn.Sequential(
    torch.nn.Conv2d(3, 4, kernel_size=14, stride=14), torch.nn.Tanh()
)
layers = mc.network_features(network, pictures, layers="1", verbose=False)
features = dict(pictures=layers["1"], words=mc.word_features(study.concepts, vectors))
temporary.cleanup()
print(*features.values(), sep="\n")

# %%
# Decoding both
# -------------
# Distances in different spaces are on different scales, so compare their timing.

# sphinx_gallery_thumbnail_number = 2
results = mc.decode(
    study.epochs(), features, picks="grad", n_permutations=200, rng=0, verbose=False
)
for (name, result), model in zip(results.items(), ("V1", "semantic"), strict=True):
    result.plot()
    complete = 1000 * study.truth.loc[model, "complete"]
    print(f"{name}: plateau at {result.plateau()}; planted {complete:.0f} ms")
