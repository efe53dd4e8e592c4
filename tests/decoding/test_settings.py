import inspect
from argparse import ArgumentParser
from dataclasses import dataclass, fields

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import make_epochs, names, simulate
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from mne_cumulative import FeatureSpace, ZeroShotRegressor, decode
from mne_cumulative._options import add_arguments, option, takes_options
from mne_cumulative.decoding import Settings


def run(features=None, **options):
    X, own = simulate()
    options = dict(concepts="item", n_permutations=0) | options
    return decode(make_epochs(X), features or own, **options)


def test_settings_are_equal_if_they_act_alike():
    spelt_out = Settings(
        rng=np.int64(0),
        windows=["cumulative", "sliding"],
        estimator=ZeroShotRegressor(),
        tmin=0,
    )
    assert spelt_out == Settings(rng=0) != Settings(rng=0, reject=None)
    assert Settings(rng=0, cv=KFold(3)) != Settings(rng=0, cv=KFold(4))

    def powered(power):
        prepare = FunctionTransformer(lambda X: X**power)
        return Settings(rng=0, estimator=make_pipeline(prepare, Ridge()))

    assert powered(2) == powered(2) != powered(3)


def test_decode_shows_every_option():
    parameters = inspect.signature(decode).parameters
    for each in fields(Settings):
        assert parameters[each.name].default == each.default
        assert f"\n{each.name} : " in decode.__doc__
    with pytest.raises(TypeError, match="n_permutation"):
        run(n_permutation=3)


def test_one_field_is_an_argument_a_flag_a_key_and_a_record():
    @dataclass(frozen=True, eq=False, kw_only=True)
    class More(Settings):
        shrink: float = option(0.5, "float", "How far. More text.", type=float)

    @takes_options(More)
    def function(**options):
        """%(options)s"""
        return More(**options)

    parser = ArgumentParser()
    add_arguments(parser, More)
    assert "shrink : float\n    How far." in function.__doc__
    assert "how far (default: 0.5)" in parser.format_help()
    settings = function(**vars(parser.parse_args(["--shrink", "2", "--seed", "0"])))
    assert settings.record()["shrink"] == 2 and settings != More(rng=0)


def test_a_custom_splitter_gets_the_categories_as_groups():
    class ByGroup:
        def split(self, X, y=None, groups=None):
            for name in sorted(set(groups)):
                yield np.flatnonzero(groups != name), np.flatnonzero(groups == name)

    vectors = simulate()[1].vectors
    features = FeatureSpace(vectors, names(12), categories=np.arange(12) % 3)
    assert_array_equal(run(features, cv=ByGroup()).folds[1], [1, 4, 7, 10])
    with pytest.raises(ValueError, match="needs each concept's category"):
        run(cv=ByGroup())


def test_a_splitters_generator_gives_the_same_folds_each_time():
    cv = KFold(3, shuffle=True, random_state=np.random.RandomState(0))
    assert_array_equal(run(cv=cv).folds, run(cv=cv).folds)


def test_a_subclass_takes_the_fast_path_unless_it_fits_differently():
    class Renamed(ZeroShotRegressor):
        pass

    class Halved(ZeroShotRegressor):
        def predict(self, X):
            return super().predict(X) / 2

    assert_array_equal(
        run(estimator=Renamed())["sliding"].alphas, run()["sliding"].alphas
    )
    assert run(estimator=Halved(), cv=2)["sliding"].alphas is None
