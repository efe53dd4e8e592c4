"""The tables and figures of Ghazaryan et al. (2023), for results with ``paper``."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from ..study import GroupResult
from .evidence import Subject, attempt
from .render import Block, Plot, Table
from .words import LEVEL, listed, ms, p_alone, p_value, sentences, when

_TOO_NARROW = (
    "As in the paper, concepts are taken as independent. They are not, so p-values are "
    "too small and intervals too narrow; draw no conclusion from them."
)
_TIMES = ("mean", "se", "low", "high", "onset", "estimate")
_HEADINGS = dict(
    model="Feature space",
    model_a="A",
    model_b="B",
    effect="Effect",
    mean="Plateau",
    se="Standard error",
    low="95% from",
    high="95% to",
    onset="Generalization onset",
    estimate="A less B",
)


def _paper_group(subject: Subject) -> GroupResult | None:
    """Return the group, if its plateaus are wanted and no check speaks against them."""
    is_sound = not any(space.failed for space in subject.spaces)
    return subject.group if subject.is_paper and is_sound else None


def compare_plateaus(subject: Subject) -> Iterator[str]:
    """Give the participants' mean plateaus, and whether they differ between spaces."""
    if not (group := _paper_group(subject)):
        return
    if not (fitted := attempt(group.plateau_model)):
        return
    means = fitted.means["mean"].sort_values()
    order = listed(f"{ms(round(time, 3))} for {name}" for name, time in means.items())
    difference = ""
    if compared := attempt(group.compare_plateaus):
        f, df1, df2, p = compared.anova.loc["model", ["F", "df1", "df2", "p"]]
        verb = "differ" if p < LEVEL else "do not differ significantly"
        difference = f"They {verb} (F({df1:.0f}, {df2:.0f}) = {f:.2f}, {p_value(p)})."
    people = [] if fitted.participant_means is None else fitted.participant_means.index
    left = [m for m in group.models if m not in means.index]
    left += [name for name in group.participants if len(people) and name not in people]
    yield sentences(
        f"Over participants, the mean of the concepts' plateaus is {order}.",
        difference,
        when(left, f"That leaves out {listed(left)}, for too few significant results."),
    )


def describe_mixed_models(subject: Subject) -> str:
    """Describe those of the paper's models that could be fitted."""
    if not ((group := _paper_group(subject)) and attempt(group.plateau_model)):
        return ""
    effects = "participant by feature space" if len(group.models) > 1 else "participant"
    return sentences(
        f"The concepts' plateaus were described by a linear mixed model ({effects}, a "
        "random intercept for each concept, REML, Satterthwaite's degrees of freedom). "
        "It left out spaces that were significant in fewer than half of the "
        "participants, and then participants with no significant space.",
        when(
            attempt(group.compare_plateaus),
            "Feature spaces were compared on the participants' mean plateaus, with a "
            "random intercept for each participant and Tukey contrasts.",
        ),
    )


def paper_exhibits(subject: Subject) -> Iterator[Block]:
    """Give the paper's figures and tables, each labelled as such."""
    if not (subject.is_paper and subject.group and subject.first.curve_kinds):
        return
    if subject.group.grand_average:
        caption = "The paper's Figure 2. Bands are standard errors over concepts."
        yield Plot("Grand average", caption, subject.group.plot_grand_average)
    if group := _paper_group(subject):
        yield from _onsets(group)
        for model in group.models:
            caption = "The paper's Figure 4. Bands are standard errors over concepts."
            draw = partial(group.plot_participants, model)
            yield Plot(f"Each participant, {model}", caption, draw)
        yield from _mixed_models(group)


def _onsets(group: GroupResult) -> Iterator[Block]:
    if (table := attempt(group.onset_tests)) is None:
        return
    caption = f"The paper's Figure 3, for the grand average. {_TOO_NARROW}"
    yield Plot("Mean of the concepts' plateaus", caption, group.plot_plateaus)
    caption = (
        "The paper's one-sided test, in the grand average. It takes the onset as "
        f"exact. {_TOO_NARROW}"
    )
    yield Table("Plateau after onset", caption, _readable(table.dropna(subset="onset")))


def _mixed_models(group: GroupResult) -> Iterator[Block]:
    if not (fitted := attempt(group.plateau_model)):
        return
    if fitted.cell_means is not None and len(fitted.means) > 1:
        caption = f"The paper's Figure 5. {_TOO_NARROW}"
        yield Plot("Variation between participants", caption, group.plot_variation)
    caption = f"The paper's Table 1: Type III tests. {_TOO_NARROW}"
    yield Table("Mixed model", caption, _readable(fitted.anova.rename_axis("effect")))
    caption = f"The paper's Table 2: that model's marginal means. {_TOO_NARROW}"
    yield Table("Mean plateaus", caption, _readable(fitted.means))
    if compared := attempt(group.compare_plateaus):
        caption = "Tukey contrasts of the participants' mean plateaus."
        yield Table("Plateaus compared", caption, _readable(compared.contrasts))


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    """Put times in milliseconds, and name the columns for the reader."""
    times = [name for name in _TIMES if name in table]
    table = table.assign(**{name: (1000 * table[name]).round(1) for name in times})
    table = table.assign(p=table["p"].map(p_alone)) if "p" in table else table
    table = table.reset_index(drop=not any(table.index.names))
    units = {name: f"{_HEADINGS[name]} (ms)" for name in times}
    return table.rename(columns=_HEADINGS | units)
