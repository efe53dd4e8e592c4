"""Which of a group's plateaus are compared, and with what as the unit."""

import pandas as pd

from ..stats import PlateauModel, fit_plateau_model


class NoSuchResult(ValueError):
    """These data or settings cannot give the test, table or figure asked for."""


def drop_noise(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out the spaces, and then the participants, that do not beat chance."""
    cells = table.drop_duplicates(list({"participant", "model"} & set(table)))
    share = cells.groupby("model")["beats_chance"].mean()
    table = table[table["model"].isin(share.index[share >= 0.5])]
    if table.empty:
        who = (
            "half of the participants"
            if "participant" in table
            else "the grand average"
        )
        raise NoSuchResult(
            f"There are no plateaus to compare: no feature space beats chance in {who}."
        )
    if "participant" in table:
        table = table[table.groupby("participant")["beats_chance"].transform("any")]
    return table


def fit_concepts(table: pd.DataFrame) -> PlateauModel:
    """Fit the mixed model to each concept's plateau."""
    try:
        return fit_plateau_model(table)
    except ValueError as error:  # too few plateaus, or all the same
        raise NoSuchResult(str(error)) from error


def fit_participants(table: pd.DataFrame) -> PlateauModel:
    """Fit it to each participant's mean plateau."""
    if min(table["participant"].nunique(), table["model"].nunique()) < 2:
        raise NoSuchResult(
            "Comparing plateaus needs two or more participants and feature spaces "
            "that beat chance."
        )
    means = table.groupby(["participant", "model"], sort=False)["plateau"].mean()
    return fit_concepts(means.rename_axis(["concept", "model"]).reset_index())
