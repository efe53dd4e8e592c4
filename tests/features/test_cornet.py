import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cornet_weights import write_random_weights
from numpy.testing import assert_allclose
from PIL import Image

from mne_cumulative.features import cornet, cornet_features
from mne_cumulative.features.images import imagenet_input

torch = pytest.importorskip("torch")
from mne_cumulative.features.recorder import record_layers  # noqa: E402


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    fname = write_random_weights(tmp_path_factory.mktemp("served") / "cornet.pth")
    yield fname
    fname.unlink()


@pytest.fixture(autouse=True)
def requests(weights, tmp_path, monkeypatch):
    """Point the download at a loopback server, and list what it is asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *args):
            asked.append(self.path)

    handler = partial(Handler, directory=weights.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/{weights.name}"
        monkeypatch.setattr(cornet, "WEIGHTS_URL", url)
        monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield asked
        server.shutdown()


@pytest.fixture
def pictures(tmp_path):
    rng = np.random.default_rng(0)
    for concept in ("cat", "dog"):
        (tmp_path / "pictures" / concept).mkdir(parents=True)
        pixels = rng.integers(256, size=(20, 30, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / "pictures" / concept / "1.png")
    return tmp_path / "pictures"


def test_keys_are_the_published_checkpoints(weights, real_data):
    table = pd.read_csv(real_data / "cornet_s" / "checkpoint_keys.tsv", sep="\t")
    shapes = {
        f"module.{key}": "x".join(map(str, tensor.shape))
        for key, tensor in cornet.load_cornet(weights).state_dict().items()
    }
    assert set(shapes) == set(table["key"])
    for key, shape in table[~table["key"].str.endswith("tracked")].to_numpy():
        assert shapes[key] == shape


def test_activations_match_the_makers_network(weights, real_data):
    model = cornet.load_cornet(weights)
    images = np.random.RandomState(0).standard_normal((2, 3, 224, 224))
    batch = torch.from_numpy(images.astype(np.float32))
    with np.load(real_data / "cornet_s" / "activations.npz") as file:
        expected = dict(file)
    for index in range(4):
        areas = [key[:2] for key in expected if key.endswith(f"_pass{index}")]
        passes = {f"{area}.output": index for area in areas}
        outputs = record_layers(model, [batch], 2, passes)
        for area, output in zip(areas, outputs.values(), strict=True):
            reference = expected.pop(f"{area}_pass{index}")
            assert_allclose(output[:, ::97], reference, atol=1e-4, rtol=0)
    logits = record_layers(model, [batch], 2, {"decoder.output": 0})["decoder.output"]
    assert_allclose(logits, expected.pop("logits"), atol=1e-4, rtol=0)
    assert not expected


def test_features_of_a_folder(weights, pictures):
    spaces = cornet_features(pictures, weights=weights, recurrent_pass=1)
    assert {name: space.vectors.shape[1] for name, space in spaces.items()} == dict(
        V1=200_704, V2=100_352, V4=50_176, IT=25_088
    )
    assert spaces["IT"].concepts.tolist() == ["cat", "dog"]
    assert spaces["IT"].n_components == "all"
    model = cornet.load_cornet(weights)
    with Image.open(pictures / "dog" / "1.png") as image, torch.no_grad():
        v1 = model.V1(torch.tensor(imagenet_input(image)[None]))
        for name, output in dict(V1=v1, V2=model.V2(v1)).items():
            assert_allclose(
                spaces[name].vectors[1], output.flatten().numpy(), atol=1e-4
            )


def test_download_is_checked_and_cached(
    weights, pictures, requests, monkeypatch, capfd
):
    cached = Path(torch.hub.get_dir(), "checkpoints", weights.name)
    with pytest.raises(OSError, match="Could not download.*hash"):
        cornet_features(pictures)
    assert not list(cached.parent.iterdir())

    digest = hashlib.sha256(weights.read_bytes()).hexdigest()
    monkeypatch.setattr(cornet, "WEIGHTS_SHA256_PREFIX", digest[:8])
    first, second = (cornet_features(pictures, layers="V1")["V1"] for _ in range(2))
    assert len(requests) == 2
    assert_allclose(first.vectors, second.vectors)
    assert capfd.readouterr() == ("", "")

    cached.write_bytes(b"cut")
    with pytest.raises(OSError, match="wrong hash"):
        cornet_features(pictures)


def test_failed_download_says_what_to_do(pictures, monkeypatch):
    def offline(*args, **kwargs):
        raise OSError("no network")

    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    with pytest.raises(OSError, match="no network.*path as weights"):
        cornet_features(pictures)


@pytest.mark.parametrize(
    "options, message",
    [
        (dict(layers="V3"), "no layer 'V3'"),
        (dict(recurrent_pass=2), "V2 has 2 pass"),
        (dict(recurrent_pass={"V1": 1}), "V1 has 1 pass"),
        (dict(concepts=["cow"]), "no pictures for.*'cow'"),
    ],
)
def test_bad_options_are_found_before_the_download(
    pictures, requests, options, message
):
    with pytest.raises(ValueError, match=message):
        cornet_features(pictures, **options)
    assert not requests


@pytest.mark.parametrize(
    "content, message",
    [
        ({"module.V1.norm1.bias": [0.0]}, "not a CORnet-S checkpoint"),
        ({"state_dict": Path("an object")}, "plain tensors"),
    ],
)
def test_foreign_checkpoints(pictures, tmp_path, content, message):
    torch.save(content, tmp_path / "other.pth")
    with pytest.raises(ValueError, match=message):
        cornet_features(pictures, weights=tmp_path / "other.pth")
