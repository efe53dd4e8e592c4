import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import make_epochs, names, simulate
from PIL import Image
from study_data import make_group

import mne_cumulative as mc
from mne_cumulative._folder import locked_folder
from mne_cumulative.cli import main

COMMAND = [sys.executable, "-m", "mne_cumulative"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Work in a folder with a-epo.fif, b-epo.fif and vectors.csv."""
    monkeypatch.chdir(tmp_path)
    X, features = simulate(12, 4, 3)
    epochs = {"a": make_epochs(X), "b": make_epochs(X[:, ::-1] + 0.1)}
    for name, each in epochs.items():
        each.metadata = each.metadata.assign(kind=list("xyz") * 4)
        each.save(f"{name}-epo.fif", fmt="double")
    pd.DataFrame(features.vectors, features.concepts).add_prefix("f").to_csv(
        "vectors.csv"
    )
    return epochs, features


DECODE = "decode a-epo.fif vectors.csv --concepts item --out out --n-permutations 9"


def test_decode_writes_everything_once(files, tmp_path, capfd):
    assert main([*DECODE.split(), "--quiet"]) == 0
    assert capfd.readouterr() == ("", "")
    result = mc.read_decoding("out/decoding.h5")
    assert list(result) == ["sliding", "cumulative", "generalizing"]
    table = pd.read_csv("out/decoding.csv").groupby("window")["distance"]
    assert_allclose(table.get_group("sliding"), result["sliding"].scores.ravel())
    assert_allclose(
        table.get_group("generalizing"), result["generalizing"].mean.ravel()
    )
    expected = mc.find_arrivals(files[0]["a"], files[1], concepts="item", rng=0)
    assert mc.read_arrivals("out/arrivals.h5").pvalue == expected.pvalue
    assert list(tmp_path.glob("out/figures/*.svg"))
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "seed 0" in page and f"mne {mne.__version__}" in page
    before = (tmp_path / "out/decoding.h5").read_bytes()
    assert main([*DECODE.split(), "--seed", "3"]) == 1
    assert "--overwrite" in capfd.readouterr().err
    assert (tmp_path / "out/decoding.h5").read_bytes() == before
    assert main([*DECODE.split(), "--seed", "3", "--overwrite"]) == 0
    assert mc.read_decoding("out/decoding.h5").settings["seed"] == 3


@pytest.mark.parametrize(
    "arguments, options",
    [
        ("--cv 3 --scoring top-2", dict(cv=3, scoring="top-2")),
        ("--hold-out c0001 c0002", dict(test_set=["c0001", "c0002"])),
        (
            "--transfer-to b-epo.fif --window-width 0.04",
            dict(transfer_to="b", window_width=0.04),
        ),
        (
            "--cv leave-one-category-out --categories kind --picks 0 2 "
            "--alpha-per-target",
            dict(
                cv="leave-one-category-out",
                categories="kind",
                picks=["0", "2"],
                estimator=mc.ZeroShotRegressor(alpha_per_target=True),
            ),
        ),
    ],
)
def test_decode_options_equal_the_functions(files, arguments, options):
    epochs, features = files
    assert main(f"{DECODE} --windows cumulative {arguments}".split()) == 0
    if "transfer_to" in options:
        options = dict(options, transfer_to=epochs["b"])
    expected = mc.decode(
        epochs["a"], features, concepts="item", n_permutations=9, rng=0, **options
    )
    found = mc.read_decoding("out/decoding.h5")["cumulative"]
    assert_allclose(found.scores, expected["cumulative"].scores)
    assert_allclose(found.null, expected["cumulative"].null)


def test_decode_patterns_whitening_and_test_set(files):
    epochs, features = files
    epochs["a"][:8].save("a-epo.fif", fmt="double", overwrite=True)
    epochs["a"][8:].save("b-epo.fif", fmt="double", overwrite=True)
    cov = mne.Covariance(np.eye(4) + 0.5, list("0123"), [], [], 100)
    cov.save("a-cov.fif")
    extra = "--test-set b-epo.fif --noise-cov a-cov.fif --patterns 0.04"
    assert main(f"{DECODE} {extra}".split()) == 0
    assert_array_equal(mc.read_decoding("out/decoding.h5").concepts, names(12)[8:])
    expected = mc.compute_patterns(
        epochs["a"][:8], features, 0.04, concepts="item", noise_cov=cov
    )
    assert_allclose(
        mne.read_evokeds("out/patterns-ave.fif")[3].data, expected[3].data, 1e-5
    )


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("a-epo.fif", "none-epo.fif", "no file none-epo.fif"),
        ("a-epo.fif", "vectors.csv", "not a whole MNE epochs file"),
        ("item", "item --noise-cov vectors.csv", "not a whole MNE cov file"),
        ("item", "item --inverse b-epo.fif", "not a whole MNE inverse operator file"),
        ("item", "item --encoding foo", "encoding"),
        ("item", "item --skip-rows -1", "skip_rows"),
        ("a-epo.fif", "cut-epo.fif", "cut-epo.fif"),
        ("item", "word", "no metadata column 'word'"),
        ("--out out", "--out vectors.csv/out", "Cannot make the folder"),
    ],
)
def test_bad_input_is_one_clear_line(files, tmp_path, capsys, old, new, message):
    whole = (tmp_path / "a-epo.fif").read_bytes()
    (tmp_path / "cut-epo.fif").write_bytes(whole[:-600])
    assert main(DECODE.replace(old, new).split()) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("out/*"))


def test_real_flicker_eeg(real_data, tmp_path):
    paths = [
        str(real_data / "flicker_eeg" / n) for n in ("sub-01-epo.fif", "frames.csv")
    ]
    options = ["--concepts", "item", "--n-permutations", "0", "--out", str(tmp_path)]
    assert main(["decode", *paths, *options]) == 0
    table = pd.read_csv(tmp_path / "decoding.csv").query("window == 'cumulative'")
    curve = table.groupby("time")["distance"].mean()
    assert len(curve) == 30 and curve.idxmin() == 0.44
    found = [table["baseline"].mean(), curve.iloc[0], curve.min(), curve.iloc[-1]]
    assert_allclose(found, [4.3256, 4.3376, 3.8019, 4.0009], atol=5e-5)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_killed_study_resumes(tmp_path, monkeypatch, how):
    monkeypatch.chdir(tmp_path)
    participants, spaces = make_group(5)
    for name, epochs in participants.items():
        epochs.save(f"{name}-epo.fif", fmt="double")
    spaces["late"].save("late.npz")
    arguments = ["study", *(f"{name}-epo.fif" for name in participants)]
    arguments += (
        "--features late.npz --concepts item --out out --windows cumulative".split()
    )
    restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(
        [*COMMAND, *arguments, "--quiet"], stderr=subprocess.PIPE, preexec_fn=restore
    ) as process:
        while process.poll() is None and not list(tmp_path.glob("out/results/p0/dec*")):
            time.sleep(0.005)
        process.send_signal(getattr(signal, how))
        errors = process.stderr.read().decode()
    if how == "SIGINT":
        assert (
            process.returncode == 130
            and "resume" in errors
            and "Traceback" not in errors
        )
    done = {
        path: path.stat().st_mtime_ns for path in tmp_path.glob("out/results/*/dec*")
    }
    assert 2 <= len(done) < 6
    assert main(arguments) == 0
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in done.items())
    expected = mc.run_study(
        participants,
        {"late": spaces["late"]},
        concepts="item",
        windows="cumulative",
        generalize=False,
    )
    for name, results in mc.read_study("out").participants.items():
        null = expected.participants[name]["late"]["cumulative"].null
        assert_array_equal(results["late"]["cumulative"].null, null)
    assert_allclose(
        pd.read_csv("out/population.csv")["p"], expected.population_test()["p"]
    )
    assert not (tmp_path / "out/table2.csv").exists()


@pytest.mark.filterwarnings("ignore:No cluster can be significant")
def test_meg_study_with_rsa_and_the_papers_choices(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = mc.simulate_study(
        2, n_concepts=8, n_repeats=2, tmax=0.1, spacing="ico3", rng=0
    )
    for name in study.participants:
        study.epochs(name).save(f"{name}-epo.fif")
    mne.minimum_norm.write_inverse_operator("a-inv.fif", study.inverse_operator())
    study.patches["V1"].lh.save("V1-lh.label")
    study.features["V1"].save("V1.npz")
    common = "--concepts concept --n-permutations 3"
    arguments = (
        f"study sub-01-epo.fif sub-02-epo.fif --features V1.npz {common} --out out"
    )
    arguments += " --paper --inverse a-inv.fif a-inv.fif --cluster-times 0.1"
    assert main(arguments.split()) == 0
    group = mc.read_study("out")
    result = group.participants["sub-02"]["V1"]
    assert len(result.ch_names) == 204 and result.settings["alpha_per_target"]
    assert (tmp_path / "out/plateaus.csv").exists() and result.settings["paper"]
    assert not group.clusters["V1"].correct_windows
    assert group.resampled and group.no_gain == "first"
    assert group.searchlights["sub-01"]["V1"]["cumulative"].shape == (1284, 5)
    assert group.clusters["V1"].tested.tolist() == [False] * 4 + [True]

    arguments = f"decode sub-01-epo.fif V1.npz {common} --out sources"
    assert main(f"{arguments} --inverse a-inv.fif --label V1-lh.label".split()) == 0
    inside = np.intersect1d(study.patches["V1"].lh.vertices, study.src[0]["vertno"])
    assert mc.read_decoding("sources/decoding.h5").ch_names == [
        f"0/{v}" for v in inside
    ]


def test_confounds_come_from_a_table_and_denoising_is_passed_on(files):
    epochs, features = files
    table = pd.read_csv("vectors.csv", index_col=0).assign(
        length=np.arange(12) ** 2 % 7
    )
    table.to_csv("words.csv")
    flags = "--confounds length --confounds-from words.csv --denoise --windows sliding"
    study = "study a-epo.fif b-epo.fif --features words.csv --concepts item --out out"
    assert main(f"{study} --n-permutations 19 {flags}".split()) == 0
    group = mc.read_study("out")
    length = mc.FeatureSpace(table["length"], table.index)
    options = dict(concepts="item", confounds=length, denoise=True, n_permutations=0)
    expected = mc.decode(epochs["b"], features, **options)["sliding"].scores
    assert_allclose(group.participants["b"]["words"]["sliding"].scores, expected)
    compared = pd.read_csv("out/confounds-left-in/population.csv")
    assert set(compared["model"]) == {"words", "length"}


def test_a_users_files_survive_in_a_copied_study(files, tmp_path, capsys):
    study = "study a-epo.fif b-epo.fif --features vectors.csv --concepts item "
    study += "--n-permutations 0 --windows sliding --out"
    assert main([*study.split(), "first"]) == 0
    out = shutil.copytree("first", tmp_path / "copy", copy_function=shutil.copy)
    for name in ("curves.csv", "clusters.csv"):
        (out / name).write_text("mine")
    (out / "study.h5").touch()
    (out / "coverage.csv").unlink()
    assert main([*study.split(), "copy"]) == 0
    assert (out / "coverage.csv").exists()
    changed = [*study.split(), "copy", "--tmax", "0.04", "--overwrite"]
    assert main(changed) == 1 and "curves.csv exists" in capsys.readouterr().err
    (out / "curves.csv").rename(out / "kept.csv")
    assert main(changed) == 0
    assert pd.read_csv(out / "curves.csv")["time"].max() == 0.04
    assert (
        (out / "clusters.csv").read_text() == (out / "kept.csv").read_text() == "mine"
    )


@pytest.mark.parametrize(
    "command",
    [DECODE, "study a-epo.fif --features vectors.csv --out out", "demo --out out"],
)
def test_a_folder_in_use_is_refused(files, capsys, command):
    with locked_folder("out"), ThreadPoolExecutor() as other:
        assert other.submit(main, command.split()).result() == 1
    assert "Another run" in capsys.readouterr().err


def test_features_from_words(tmp_path, monkeypatch):
    pytest.importorskip("gensim")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "w.vec").write_text("3 2\ndog 1 2\nice 3 4\ncream 5 8\n")
    (tmp_path / "list.txt").write_text("dog\n\njäätelö = ice cream\n", encoding="utf-8")
    assert (
        main("features --vectors w.vec --words-from list.txt --out w.npz".split()) == 0
    )
    space = mc.read_features("w.npz")
    assert space.concepts.tolist() == ["dog", "jäätelö"]
    assert space.vectors.tolist() == [[1, 2], [4, 6]]


def test_features_from_pictures(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    from cornet_weights import write_random_weights

    monkeypatch.chdir(tmp_path)
    write_random_weights("weights.pth")
    for name, color in (("cat", "red"), ("dog", "blue")):
        (tmp_path / "pictures" / name).mkdir(parents=True)
        Image.new("RGB", (9, 9), color).save(f"pictures/{name}/1.png")
    arguments = (
        "features --pictures pictures --weights weights.pth --layers V1 V2 --out f"
    )
    assert main(arguments.split()) == 0
    expected = mc.cornet_features("pictures", weights="weights.pth", layers="V2")["V2"]
    space = mc.read_features("f/V2.npz")
    assert_array_equal(space.vectors, expected.vectors)
    assert space.n_components == "all" and main(arguments.split()) == 1
