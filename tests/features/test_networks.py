import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from mne_cumulative.features import cornet_features, network_features

torch = pytest.importorskip("torch")
nn = torch.nn
PIXELS = np.random.default_rng(0).integers(256, size=(5, 4, 4, 3), dtype=np.uint8)
CONCEPTS = list("babca")


def prepare(image):
    return np.asarray(image).transpose(2, 0, 1) / 255


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.conv = nn.Conv2d(3, 3, 3, padding=1)
        self.dropout = nn.Dropout()
        self.pool = nn.MaxPool2d(2, return_indices=True)
        self.unused = nn.Identity()
        self.finished = False

    def forward(self, x):
        for _ in range(2):
            x = self.dropout(self.conv(x).relu_())
        self.pool(x)
        self.finished = True


@pytest.fixture
def extract(tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(len(PIXELS))]
    for path, pixels in zip(paths, PIXELS, strict=True):
        Image.fromarray(pixels).save(path)
    return lambda model, **options: network_features(
        model, paths, CONCEPTS, preprocess=prepare, **options
    )


@pytest.mark.parametrize("batch_size", [1, 2, 8])
@pytest.mark.parametrize("index", [0, 1])
def test_against_plain_calls(extract, batch_size, index):
    model = Network()
    spaces = extract(
        model,
        layers=["pool", "conv"],
        recurrent_pass={"conv": index},
        batch_size=batch_size,
        device="cpu",
    )
    with torch.no_grad():
        first = model.conv(torch.tensor(np.stack([prepare(p) for p in PIXELS])).float())
        second = model.conv(first.relu())
        expected = dict(pool=model.pool(second.relu())[0], conv=[first, second][index])
    assert list(spaces) == ["pool", "conv"]
    for name, space in spaces.items():
        assert space.concepts.tolist() == CONCEPTS
        assert space.vectors.dtype == np.float32
        assert_allclose(space.vectors, expected[name].flatten(1).numpy(), atol=1e-6)


def test_pass_stops_early_and_leaves_the_model_as_it_was(extract):
    model = Network()
    model.conv.eval()
    extract(model, layers="conv")
    assert not model.finished
    assert model.dropout.training and not model.conv.training
    model(torch.zeros(1, 3, 4, 4))
    assert model.finished


def test_wrapped_and_double_precision_models(extract):
    expected = extract(Network(), layers="conv")["conv"].vectors
    wrapped = nn.DataParallel(Network().double())
    for space in extract(wrapped, layers=["conv", "module.conv"]).values():
        assert_allclose(space.vectors, expected, atol=1e-6)


@pytest.mark.parametrize(
    "options, message",
    [
        (dict(layers="conv1"), "no layer 'conv1'. It has 'conv'"),
        (dict(layers="unused"), "runs 0 time"),
        (dict(layers="conv", recurrent_pass=2), "runs 2 time"),
        (dict(layers="conv", recurrent_pass=-1), "counts from 0"),
        (dict(layers="conv", recurrent_pass={"pool": 0}), "not in layers"),
        (dict(layers="conv", batch_size=0), "batch_size"),
        (dict(layers=[]), "empty"),
    ],
)
def test_bad_options(extract, options, message):
    with pytest.raises(ValueError, match=message):
        extract(Network(), **options)


def test_layer_that_mixes_pictures(extract):
    with pytest.raises(ValueError, match="first axis"):
        extract(nn.Sequential(nn.Flatten(0)), layers="0")


def test_without_torch(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match="pip install torch"):
        cornet_features(tmp_path, weights=tmp_path / "weights.pth")


class TokensFirst(nn.Module):
    """Four tokens, laid out as torch's own transformers do by default."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.block = nn.TransformerEncoderLayer(12, 1, 8)
        self.squeezed = nn.Identity()

    def forward(self, x):
        tokens = self.block(x.reshape(len(x), 4, 12).transpose(0, 1)).transpose(0, 1)
        self.squeezed(tokens.squeeze())
        return tokens


@pytest.mark.parametrize("batch_size", [1, 2, 4, 5])
def test_pictures_on_another_axis(extract, batch_size):
    model = TokensFirst().eval()
    with torch.no_grad():
        expected = model(torch.tensor(np.stack([prepare(p) for p in PIXELS])).float())
    for space in extract(
        model, layers=["block", "squeezed"], batch_size=batch_size
    ).values():
        assert_allclose(space.vectors, expected.flatten(1).numpy(), atol=1e-5)


def test_pooling(extract):
    full = extract(TokensFirst(), layers="block")["block"].vectors.reshape(5, 4, 12)
    for pooling, expected in dict(
        mean=full.mean(1), cls=full[:, 0], last=full[:, 3]
    ).items():
        space = extract(TokensFirst(), layers="block", pooling=pooling)["block"]
        assert_allclose(space.vectors, expected, atol=1e-6)
        assert space.origin == dict(model="TokensFirst", layer="block", pooling=pooling)
    maps = extract(Network(), layers="conv")["conv"].vectors.reshape(5, 3, 16)
    means = extract(Network(), layers="conv", pooling="mean")["conv"]
    assert_allclose(means.vectors, maps.mean(2), atol=1e-6)
    with pytest.raises(ValueError, match="positions, not tokens"):
        extract(Network(), layers="conv", pooling="cls")
