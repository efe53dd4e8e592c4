"""Confounds: their values for each concept, and their removal."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd
from scipy import linalg

from .._scaling import centre
from .labels import counted, find_labels, is_missing, list_labels, match_labels
from .trials import metadata_column


@runtime_checkable
class Table(Protocol):
    """What is needed of a FeatureSpace."""

    vectors: np.ndarray
    concepts: np.ndarray


Confounds = str | Sequence[str] | Table | None


def confound_table(
    given: str | Sequence[str] | Table,
    metadata: pd.DataFrame | None,
    concepts: np.ndarray,
    rows: np.ndarray,
) -> pd.DataFrame:
    """Return each concept's confounds; ``rows`` has each trial's concept, or -1.

    A categorical column becomes one column "name=value" for each of its values.
    """
    if isinstance(given, Table):
        table = pd.DataFrame(given.vectors, columns=getattr(given, "names", None))
        table = table.groupby(given.concepts).mean().rename(columns=str)
        match_labels(concepts, table.index, "confounds")
        return table.iloc[find_labels(concepts, table.index)]
    names = [given] if isinstance(given, str) else list(given)
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError(
            "confounds must be a FeatureSpace, or names of metadata columns."
        )
    table = pd.DataFrame({name: metadata_column(metadata, name) for name in names})
    table, rows = table[rows >= 0], rows[rows >= 0]
    for name in table:
        lacking = table[name].map(is_missing) | table[name].isin([np.inf, -np.inf])
        if lacking.any():
            raise ValueError(
                f"The confound {name!r} has no value for "
                f"{list_labels(dict.fromkeys(concepts[rows[lacking]]))}. Fill it in, "
                "or drop those trials."
            )
        if metadata is not None and metadata[name].dtype == "category":
            table[name] = table[name].astype(str)
    return pd.get_dummies(table, prefix_sep="=", dtype=float).groupby(rows).mean()


def confound_basis(confounds: np.ndarray, n_train: int | None = None) -> np.ndarray:
    """Return orthonormal columns Q that span a constant and the confounds.

    With ``n_train``, only so many first rows are fitted on and orthonormal: the fit
    to values v is ``Q @ Q[:n_train].T @ v[:n_train]``.
    """
    scaled = confounds.astype(np.float64)
    scaled *= centre(scaled, n_train or len(scaled))[1]
    scaled = np.column_stack([np.ones(len(scaled)), scaled])
    _, sizes, mixing = np.linalg.svd(scaled[:n_train], full_matrices=False)
    kept = sizes > 1e-9 * sizes[0]  # the others are collinear
    return scaled @ (mixing[kept].T / sizes[kept])


def check_confounds(confounds: np.ndarray) -> None:
    """Refuse confounds that would use up more than half of the concepts."""
    n_rows, count = len(confounds), confound_basis(confounds).shape[1] - 1
    if count > (most := n_rows // 2 - 1):
        raise ValueError(
            f"Too many confounds: they have {counted(count, 'separate column')}, and "
            f"{counted(n_rows, 'concept')} can bear {max(most, 0)}. A categorical "
            "confound counts as one less than its values. Use fewer, or compare wide "
            "feature spaces by partial RSA."
        )


def remove_confounds(confounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the map from rows to fewer rows free of the confounds, and those rows.

    Plain residuals are correlated with each other, so that permuting them gives
    false positives. These are Theil's residuals (Winkler et al., 2020). With B the
    basis of the confounds and R = I - BB', drop as many rows as B has columns and
    take Q = R[kept, kept]^(-1/2) R[kept]. Then QB = 0 and QQ' = I, so independent
    rows stay uncorrelated, and of all such maps Q changes each kept row least.
    """
    basis = confound_basis(confounds)
    # Dropping the rows that say most about B keeps R[kept, kept] far from singular.
    pivots = linalg.qr(basis.T, mode="r", pivoting=True)[1]
    kept = np.sort(pivots[basis.shape[1] :])
    residual = np.eye(len(basis))[kept] - basis[kept] @ basis.T
    # With B[kept] = U S V', R[kept, kept] = I - U S^2 U'.
    left, values, _ = np.linalg.svd(basis[kept], full_matrices=False)
    excess = 1 / np.sqrt(1 - values**2) - 1
    return residual + (left * excess) @ (left.T @ residual), kept
