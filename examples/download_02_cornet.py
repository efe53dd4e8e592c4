"""
Does CORnet-S group pictures by shape or colour? (needs a download)
===================================================================

The paper's four visual spaces are the responses of CORnet-S's areas to its pictures.
We compute them for simple drawings, to see what each area treats as alike.

**This example downloads CORnet-S's trained weights**, unless they are already on disk.
It needs ``pip install torch``.
"""

# %%
# Three shapes in three colours make nine concepts, each drawn in two places. With your
# own stimuli, start from a folder that holds a folder of pictures for each concept.

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw

import mne_cumulative as mc

corners = dict(triangle=3, square=4, disc=60)
pairs = list(product(["black", "blue", "orange"], corners))
shapes = {f"{color} {shape}": shape for color, shape in pairs}

with TemporaryDirectory() as stimuli:
    for color, shape in pairs:
        folder = Path(stimuli, f"{color} {shape}")
        folder.mkdir()
        for x in (90, 134):
            picture = Image.new("RGB", (224, 224), "white")
            draw = ImageDraw.Draw(picture)
            draw.regular_polygon((x, 112, 70), corners[shape], fill=color)
            picture.save(folder / f"{x}.png")
    features = mc.cornet_features(stimuli, categories=shapes, verbose=False)

fig = mc.plot_similarity(features)

# %%
# Blocks on the diagonal mean that an area groups by shape, and stripes beside it that
# it groups by colour. The same dict of spaces goes to :func:`~mne_cumulative.decode`.

same_color, same_shape = (values[:, None] == values for values in np.array(pairs).T)
for area, space in features.items():
    similarity = 1 - space.rdm(list(shapes))
    print(
        f"{area}: similarity {similarity[same_shape & ~same_color].mean():.2f} for one "
        f"shape, {similarity[same_color & ~same_shape].mean():.2f} for one colour"
    )
