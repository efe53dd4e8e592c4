"""The mixed model that compares plateaus between feature models and participants."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from ._reml import CellFit, fit_cells


@dataclass(frozen=True, eq=False, repr=False)
class PlateauModel:
    """A fitted mixed model of plateaus; see :func:`fit_plateau_model`.

    Models and participants are in the order of their first rows in the table, and
    values are in the units of its plateaus.

    Attributes
    ----------
    anova : pandas.DataFrame
        Type III tests. The rows are ``"model"``, ``"participant"`` and
        ``"participant:model"``, where their factors have two or more levels. The
        columns are ``F``, ``df1``, ``df2`` and ``p``.
    means : pandas.DataFrame
        The marginal mean of each model, in which participants count equally. The
        columns are ``mean``, ``se``, ``df``, and the 95% interval ``low``, ``high``.
    participant_means : pandas.DataFrame | None
        The same for each participant. None without a participant column.
    cell_means : pandas.DataFrame | None
        The same, indexed by participant and model. None without a participant column.
    contrasts : pandas.DataFrame
        A row for each pair of models. The columns are ``model_a``, ``model_b``,
        ``estimate`` (a minus b), ``se``, ``df``, ``t``, and Tukey's adjusted ``p``.
    concept_sd : float
        The SD of the concepts' intercepts. NaN if no concept has two plateaus, as it is
        then part of ``residual_sd``.
    residual_sd : float
        The SD of the residuals.
    n_missing : int
        The number of rows that were left out because their plateau is NaN.
    """

    anova: pd.DataFrame
    means: pd.DataFrame
    participant_means: pd.DataFrame | None
    cell_means: pd.DataFrame | None
    contrasts: pd.DataFrame
    concept_sd: float
    residual_sd: float
    n_missing: int

    def __repr__(self) -> str:
        tables = [table for table in (self.anova, self.means) if len(table)]
        texts = [table.to_string(float_format="{:.4g}".format) for table in tables]
        return "\n\n".join([f"<PlateauModel | {self.n_missing} missing>", *texts])

    def test_onsets(self, onsets: Mapping[Hashable, float]) -> pd.DataFrame:
        """Test whether each model's mean plateau comes after its onset.

        Parameters
        ----------
        onsets : dict
            The generalization onset of some or all models, in the units of the
            plateaus. Each is taken as known without error.

        Returns
        -------
        tests : pandas.DataFrame
            A row for each of these models. The columns are ``mean``, ``se``, ``df``,
            ``onset``, ``t``, and the one-sided, uncorrected ``p``, which is NaN where
            the onset is.
        """
        models = self.means.index
        if unknown := [model for model in dict(onsets) if model not in models]:
            raise ValueError(f"No models {unknown}; the models are {list(models)}.")
        tests = self.means.loc[
            [model in onsets for model in models], "mean":"df"
        ].copy()
        tests["onset"] = np.array([onsets[model] for model in tests.index], float)
        tests["t"] = (tests["mean"] - tests["onset"]) / tests["se"]
        tests["p"] = stats.t.sf(tests["t"], tests["df"])
        return tests


def fit_plateau_model(table: pd.DataFrame, *, unit: str = "concept") -> PlateauModel:
    """Compare plateaus between feature models and participants.

    Fits ``plateau ~ model + (1|concept)``, or with a participant column
    ``plateau ~ participant * model + (1|concept)``, by REML. Degrees of freedom are
    Satterthwaite's, as in R's lmerTest and emmeans.

    Parameters
    ----------
    table : pandas.DataFrame
        The columns ``plateau``, ``concept``, ``model`` and optionally ``participant``,
        with at most one row per concept, model and participant. Plateaus may be in any
        unit, and NaN, but each model needs at least one in each participant.
    unit : str
        The column that has the random intercept. With ``"participant"`` the model is
        ``plateau ~ model + (1|participant)``, and needs no ``concept`` column.

    Returns
    -------
    model : PlateauModel
        The F tests, marginal means and contrasts.

    Notes
    -----
    By default participants are a fixed effect, so the tests generalize to other
    concepts, not to other people.
    """
    plateaus, factors = _read_table(table, unit)
    present = ~np.isnan(plateaus)
    cells, models = pd.factorize(factors["model"])
    models = pd.Index(list(models), name="model", tupleize_cols=False)
    participants, cell_index = pd.Index([None]), models
    if grouped := unit != "participant" and "participant" in factors:
        codes, labels = pd.factorize(factors["participant"])
        participants = pd.Index(list(labels), name="participant", tupleize_cols=False)
        cells = codes * len(models) + cells
        cell_index = pd.MultiIndex.from_product([participants, models])
    if len(empty := np.setdiff1d(np.arange(len(cell_index)), cells[present])):
        raise ValueError(
            f"There is no plateau at all for {cell_index[empty].tolist()}, so the "
            "means cannot be estimated. Leave out the "
            f"{'participant or the ' if grouped else ''}model."
        )
    concepts = pd.factorize(factors[unit][present])[0]
    fit = fit_cells(plateaus[present], cells[present], concepts)

    # Weights on the cells that give each marginal mean
    n_models, n_participants = len(models), len(participants)
    per_model = np.tile(np.eye(n_models), n_participants) / n_participants
    per_participant = np.eye(n_participants).repeat(n_models, axis=1) / n_models
    terms = {
        "model": _differences(models) @ per_model,
        "participant": _differences(participants) @ per_participant,
        "participant:model": np.kron(_differences(participants), _differences(models)),
    }
    participant_means = cell_means = None
    if grouped:
        participant_means = _means(fit, per_participant, participants)
        cell_means = _means(fit, np.eye(len(cell_index)), cell_index)
    return PlateauModel(
        anova=_anova(fit, terms),
        means=_means(fit, per_model, models),
        participant_means=participant_means,
        cell_means=cell_means,
        contrasts=_tukey(fit, per_model, models),
        concept_sd=fit.concept_sd,
        residual_sd=fit.residual_sd,
        n_missing=int((~present).sum()),
    )


def _read_table(table: pd.DataFrame, unit: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Check the table, and split it into plateaus and labels."""
    table = pd.DataFrame(table)
    if missing := [key for key in ("plateau", unit, "model") if key not in table]:
        raise ValueError(
            f"The table lacks the columns {missing}; it has {list(table)}."
        )
    if table.empty:
        raise ValueError("The table has no rows.")
    try:
        plateaus = table["plateau"].to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The plateau column must hold numbers: {error}") from error
    if np.isinf(plateaus).any():
        raise ValueError("The plateau column holds inf. Use NaN for a missing plateau.")
    factors = table[
        [key for key in dict.fromkeys((unit, "model", "participant")) if key in table]
    ]
    for key in factors:
        if factors[key].isna().any():
            raise ValueError(f"The {key} column has missing labels.")
    if len(repeats := factors[factors.duplicated()]):
        raise ValueError(
            f"The table has {len(repeats)} duplicate rows, such as "
            f"{repeats.head(1).to_dict('records')[0]}, which would make the errors too "
            "small. Give one plateau per concept, model and participant."
        )
    return plateaus, factors


def _differences(levels: pd.Index) -> np.ndarray:
    """Compare each level with a reference, as (n_levels - 1, n_levels) weights."""
    # An unbalanced F test's df depend slightly on the reference, so choose it as R
    # does, and not by the order of the rows.
    reference = min(range(len(levels)), key=lambda level: str(levels[level]))
    identity = np.eye(len(levels))
    return np.delete(identity - identity[reference], reference, axis=0)


def _anova(fit: CellFit, terms: dict[str, np.ndarray]) -> pd.DataFrame:
    tests = {term: fit.f_test(rows) for term, rows in terms.items() if len(rows)}
    return pd.DataFrame(
        [(*test, stats.f.sf(*test)) for test in tests.values()],
        index=pd.Index(tests, name="term"),
        columns=["F", "df1", "df2", "p"],
    )


def _means(fit: CellFit, weights: np.ndarray, index: pd.Index) -> pd.DataFrame:
    mean, se, df = fit.estimate(weights)
    low, high = stats.t.interval(0.95, df, mean, se)
    return pd.DataFrame(dict(mean=mean, se=se, df=df, low=low, high=high), index=index)


def _tukey(fit: CellFit, weights: np.ndarray, models: pd.Index) -> pd.DataFrame:
    a, b = np.triu_indices(len(models), 1)
    estimate, se, df = fit.estimate(weights[a] - weights[b])
    t = estimate / se
    # Tukey's p lies between the unadjusted p and Bonferroni's. The integral loses its
    # precision in the far tail, where Bonferroni's is close.
    p = len(t) * 2 * stats.t.sf(abs(t), df)
    near = p > 1e-9
    p[near] = stats.studentized_range.sf(2**0.5 * abs(t[near]), len(models), df[near])
    pairs = dict(model_a=models[a], model_b=models[b])
    return pd.DataFrame(dict(**pairs, estimate=estimate, se=se, df=df, t=t, p=p))
