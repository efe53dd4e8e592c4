"""Products between the responses to different concepts, which are free of noise.

Write concept i's response in bin t as x_i = B_t y_i + e_i, with features y, and e
(noise, and activity that the features do not describe) independent between concepts.
For i != l the product K_t[i, l] = <x_i, x_l> has the mean y_i' J_t y_l, where
J_t = B_t' B_t: e adds only to the diagonal. A direction w of the features has the
*energy* w' J_t w. Participants' products add up, so their patterns need not agree.
"""

from functools import cached_property

import numpy as np


class Covariates:
    """Regresses out the orthonormal columns of ``basis``, which span a constant."""

    def __init__(self, basis: np.ndarray) -> None:
        self.basis, self.n_free = basis, len(basis) - basis.shape[1]

    @cached_property
    def _inverse(self) -> np.ndarray:
        squared = self.residuals(np.eye(len(self.basis))) ** 2
        return np.linalg.pinv(squared, rcond=1e-10, hermitian=True)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Return R @ values, the residuals of (..., n_concepts, n_columns) values."""
        return values - self.basis @ (self.basis.T @ values)

    def clean(self, products: np.ndarray) -> np.ndarray:
        """Take the covariates out of (n, n) products, and the diagonal with them.

        R K R alone would smear the noise on K's diagonal over all entries. So first
        take from the diagonal the v that leaves none in the result::

            diag(R (K - diag(v)) R) = 0    <=>    (R * R) v = diag(R K R)

        Whatever stood on the diagonal drops out, even if the concepts' noise differs.
        With only the intercept this is the U-centring of Szekely and Rizzo (2014).
        """
        projected = self.residuals(self.residuals(products).T)
        noise = np.diag(self._inverse @ projected.diagonal())
        return projected - self.residuals(self.residuals(noise).T)
