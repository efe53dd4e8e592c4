import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from mne_cumulative.cli import main
from mne_cumulative.features import (
    describe_origin,
    pretrained_features,
    pretrained_layers,
    read_features,
)

torch = pytest.importorskip("torch")
tf = pytest.importorskip("transformers")
hub = pytest.importorskip("huggingface_hub")
TEXTS = ["a dog", "cat", "a cat and a dog", "dog", "dog and cat", "a cat"]
SMALL = dict(
    hidden_size=8, num_hidden_layers=2, num_attention_heads=2, intermediate_size=8
)


def make_tokenizer(like_bert):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    words = "[UNK] [CLS] [SEP] a and cat dog".split()
    core = Tokenizer(models.WordLevel(dict(zip(words, range(7), strict=True)), "[UNK]"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    special = dict(unk_token="[UNK]")
    if like_bert:
        core.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
        special |= dict(cls_token="[CLS]", sep_token="[SEP]")
    # Like GPT-2's, it has no token to pad with.
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=core, padding_side="left", **special
    )


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Tiny models with random weights, saved as those on the hub are."""
    torch.manual_seed(0)
    text = dict(SMALL, vocab_size=7, max_position_embeddings=12)
    vision = dict(SMALL, image_size=16, patch_size=8)
    resnet = tf.ResNetConfig(embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1])
    t5 = tf.T5Config(vocab_size=7, d_model=8, d_kv=4, d_ff=8, num_layers=2, num_heads=2)
    networks = dict(
        bert=tf.BertForMaskedLM(tf.BertConfig(**text)).half(),
        gpt2=tf.GPT2LMHeadModel(
            tf.GPT2Config(n_embd=8, n_layer=2, n_head=2, vocab_size=7)
        ),
        t5=tf.T5EncoderModel(t5),
        vit=tf.ViTForImageClassification(tf.ViTConfig(**vision)),
        resnet=tf.ResNetForImageClassification(resnet),
        clip=tf.CLIPModel(tf.CLIPConfig(text_config=text, vision_config=vision)),
    )
    root = tmp_path_factory.mktemp("models")
    for name, network in networks.items():
        network.save_pretrained(root / name)
        if name not in ("vit", "resnet"):
            make_tokenizer(name == "bert").save_pretrained(root / name)
        if name in ("vit", "resnet", "clip"):
            settings = dict(image_processor_type="ViTImageProcessor", size=16)
            settings |= dict(image_mean=[0.1, 0.5, 0.7], image_std=[0.2, 0.3, 0.4])
            (root / name / "preprocessor_config.json").write_text(json.dumps(settings))
    rng = np.random.default_rng(0)
    (root / "pictures").mkdir()
    for name in "abcde":
        pixels = rng.integers(256, size=(rng.integers(9, 30), 20, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(root / "pictures" / f"{name}.png")
    return root


def plain_forward(folder, stimuli, pictures):
    """Return each layer's responses, to one stimulus at a time."""
    model = tf.AutoModel.from_pretrained(folder, dtype=torch.float32)
    if folder.name == "clip":
        model = model.vision_model if pictures else model.text_model
    model = model.encoder if folder.name == "t5" else model
    prepare = (tf.AutoImageProcessor if pictures else tf.AutoTokenizer).from_pretrained(
        folder
    )
    with torch.no_grad():
        outputs = [
            model(**prepare(each, return_tensors="pt"), output_hidden_states=True)
            for each in stimuli
        ]
    return {
        "1": [output.hidden_states[1][0].numpy() for output in outputs],
        "last": [output.last_hidden_state[0].numpy() for output in outputs],
    }


POOL = dict(
    mean=lambda x: x.mean(axis=0 if x.ndim == 2 else (1, 2)),
    cls=lambda x: x[0],
    last=lambda x: x[-1],
    none=np.ravel,
)


@pytest.mark.parametrize(
    "name, pictures, poolings",
    [
        ("bert", False, "mean cls"),
        ("gpt2", False, "mean last"),
        ("t5", False, "mean"),
        ("clip", False, "last"),
        ("clip", True, "cls"),
        ("vit", True, "mean cls none"),
        ("resnet", True, "mean none"),
    ],
)
def test_equals_a_plain_forward_pass(models, name, pictures, poolings):
    paths = sorted((models / "pictures").iterdir())
    stimuli = [Image.open(path).convert("RGB") for path in paths] if pictures else TEXTS
    expected = plain_forward(models / name, stimuli, pictures)
    given = dict(images=models / "pictures") if pictures else dict(texts=TEXTS)
    for pooling, batch_size in zip(poolings.split(), [None, 1, 2], strict=False):
        spaces = pretrained_features(
            models / name,
            **given,
            layers=[1, "last"],
            pooling=pooling,
            batch_size=batch_size,
        )
        assert list(spaces) == ["1", "last"]
        for layer, space in spaces.items():
            assert space.concepts.tolist() == (list("abcde") if pictures else TEXTS)
            assert_allclose(
                space.vectors, [*map(POOL[pooling], expected[layer])], atol=1e-5
            )


def test_texts_for_concepts(models):
    def extract(**options):
        return pretrained_features(models / "bert", **options)["last"]

    plain = extract(texts=["dog", "cat", " dog"])
    assert plain.concepts.tolist() == ["dog", "cat"]
    named = extract(texts={"koira": "dog", 7: "cat"})
    assert_allclose(named.means(["koira", 7]), plain.vectors, atol=1e-6)
    exemplars = extract(texts=["dog", "cat"], concepts=["pet", "pet"])
    assert_allclose(exemplars.means(["pet"])[0], plain.vectors.mean(0), atol=1e-6)


def test_layers_are_listed(models):
    assert pretrained_layers(models / "gpt2") == dict.fromkeys(
        ["0", "1", "2", "last"], (1, 8)
    )
    assert pretrained_layers(models / "resnet")["last"] == (8, 2, 2)


@pytest.mark.parametrize(
    "name, options, message",
    [
        ("bert", dict(layers=3), "no layer '3'. It has 0 to 2 and 'last'"),
        ("bert", dict(pooling="max"), "pooling must be one of"),
        ("bert", dict(pooling="none"), "3 to 7 tokens"),
        ("bert", dict(texts=["dog " * 11]), "13 tokens, and the model takes 12"),
        ("bert", dict(texts=["dog", "犬"]), "knows no part of '犬'"),
        ("bert", dict(texts=["dog", None]), "no text at the positions 1"),
        ("bert", dict(texts="dog"), "must be a list"),
        ("bert", dict(concepts=["a"]), "6 texts but 1 concepts"),
        ("bert", dict(revision="v2"), "is a folder"),
        ("gpt2", dict(pooling="cls"), "no class token"),
        ("vit", {}, "does not take text"),
        ("pictures", {}, "no config.json"),
        ("no/such/folder", {}, "no such folder"),
    ],
)
def test_faults_are_named(models, name, options, message):
    with pytest.raises((OSError, ValueError), match=message):
        pretrained_features(models / name, **{"texts": TEXTS, **options})


@pytest.mark.parametrize(
    "status, message", [(401, "no model of that name"), (None, "cannot be reached")]
)
def test_a_wrong_name_is_told_from_no_network(monkeypatch, status, message):
    def download(*args, **kwargs):
        cause = OSError()
        cause.response = status and SimpleNamespace(status_code=status)
        raise hub.errors.LocalEntryNotFoundError("not in the cache") from cause

    monkeypatch.setattr(hub, "hf_hub_download", download)
    with pytest.raises(OSError, match=f"'lab/model'.*{message}"):
        pretrained_layers("lab/model")


@pytest.mark.parametrize(
    "changes, message",
    [
        (dict(num_hidden_layers=3), "weights lack 'encoder.layer.2"),
        (
            dict(
                model_type="own", auto_map=dict(AutoConfig="own.A", AutoModel="own.B")
            ),
            "code of its own",
        ),
    ],
)
def test_no_random_weights_and_no_foreign_code(models, tmp_path, changes, message):
    for file in (models / "bert").iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | changes))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(ValueError, match=message):
        pretrained_features(tmp_path, texts=TEXTS)
    assert not (tmp_path / "ran").exists()


def test_without_transformers(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ImportError, match="pip install transformers"):
        pretrained_layers("gpt2")


def test_command(models, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    start = ["features", "--model", str(models / "bert")]
    assert main([*start, "--list-layers"]) == 0
    assert "last   3 x 8" in capsys.readouterr().out
    rest = "--words cat koira=dog --layers 1 2 --pooling cls --out bert".split()
    assert main(start + rest) == 0
    space = read_features("bert/1.npz")
    expected = pretrained_features(
        models / "bert", texts=["cat", "dog"], layers=1, pooling="cls"
    )
    assert space.concepts.tolist() == ["cat", "koira"]
    assert_allclose(space.vectors, expected["1"].vectors)
    revision = space.origin["revision"]
    assert describe_origin(space.origin) == (
        f"layer 1 of bert (revision {revision}), at the class token"
    )
    pictures = ["--pictures", str(models / "pictures"), "--out", "vit.npz"]
    assert main(start + pictures) == 1
    assert "does not take pictures" in capsys.readouterr().err
    assert main(["features", "--model", str(models / "vit"), *pictures]) == 0
    assert read_features("vit.npz").vectors.shape == (5, 8)
    assert read_features("vit.npz").origin["revision"] != revision
