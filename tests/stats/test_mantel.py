import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import squareform

from mne_cumulative.stats import mantel


@pytest.mark.parametrize("block", [1, 50, 10**6])
@pytest.mark.parametrize("n", [2, 3, 9])
def test_equals_a_loop(monkeypatch, n, block):
    monkeypatch.setattr(mantel, "_BLOCK_VALUES", block)
    rng = np.random.default_rng(n)
    packed, models = rng.normal(size=(2, 3, n * (n - 1) // 2))
    squares, orders = np.array([*map(squareform, models)]), rng.random((7, n)).argsort()
    expected = [[packed @ squareform(b[np.ix_(o, o)]) for o in orders] for b in squares]
    assert_allclose(mantel.permuted_products(packed, squares, orders, 2), expected)
