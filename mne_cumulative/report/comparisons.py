"""Which feature space explains more, and which comes first."""

from collections.abc import Iterator

import pandas as pd

from ..study import GroupResult
from .evidence import Evidence, Subject, attempt, confound_names
from .render import Table
from .words import LEVEL, listed, ms, p_value, sentences, when

_MOST_TO_SPELL_OUT = 3  # pairs; of more, the findings name those that differ


def compare_spaces(subject: Subject) -> Iterator[str]:
    """Compare the spaces that were analysed alike and pass the checks."""
    for spaces in subject.groups:
        sound = [space for space in spaces if space.kind and not space.failed]
        if len(sound) < 2 or not any(space.found for space in sound):
            continue
        if (group := sound[0].group) is None:
            yield _rank(sound)
            continue
        labels = [space.label for space in sound]
        yield sentences(_condition(subject, sound[0]), *_compare_gains(group, labels))
        if not subject.is_paper:
            yield sentences(*_compare_latencies(group, labels))


def _condition(subject: Subject, space: Evidence) -> str:
    if names := confound_names(space.result):
        return f"This compares what is left beyond {listed(names)}."
    return "This leaves the confounds in." if subject.left_in else ""


def _rank(spaces: list[Evidence]) -> str:
    ranked = sorted(spaces, key=lambda space: -space.mean_gain.max())
    peaks = listed(f"{s.mean_gain.max():z.1f}% for {s.name}" for s in ranked)
    return (
        f"The gain over the baseline peaks at {peaks}. These differences were not "
        "tested: that takes a group of participants."
    )


def _among(table: pd.DataFrame | None, labels: list[str]) -> pd.DataFrame:
    """Keep the pairs in which both spaces are among ``labels``."""
    if table is None:
        return pd.DataFrame()
    return table[table[["model_a", "model_b"]].isin(labels).all(axis=1)]


def _compare_gains(group: GroupResult, labels: list[str]) -> Iterator[str]:
    table = _among(attempt(group.compare_gains), labels)
    if table.empty:
        return
    is_short = len(table) <= _MOST_TO_SPELL_OUT
    differs = table["p_corrected"] < LEVEL
    yield (
        f"Gains were averaged over all {group.main_kind} windows, so an early start "
        "counts as well as a high peak."
    )
    if is_short:
        yield from (_gain_difference(row) for _, row in table.iterrows())
        return
    for better, worse in _order(table[differs]).items():
        yield f"The gain for {better} is higher than for {listed(worse)}."
    if not differs.all():
        yield f"No {when(differs.any(), 'other ')}two spaces differ significantly."
    if (table.loc[differs, ["gain_a", "gain_b"]] <= 0).all(axis=1).any():
        yield "Where neither gain is positive, that does not say which explains more."


def _order(pairs: pd.DataFrame) -> dict[str, list[str]]:
    """Return, for each space that has the larger value in a pair, those below it."""
    below: dict[str, list[str]] = {}
    for a, b, difference in pairs[["model_a", "model_b", "difference"]].to_numpy():
        larger, smaller = (a, b) if difference > 0 else (b, a)
        below.setdefault(larger, []).append(smaller)
    return below


def _gain_difference(row: pd.Series) -> str:
    relation = "does not differ significantly from"
    if row.p_corrected < LEVEL:
        relation = "is higher than" if row.difference > 0 else "is lower than"
    text = (
        f"The gain for {row.model_a} ({row.gain_a:z.2f}%) {relation} that for "
        f"{row.model_b} ({row.gain_b:z.2f}%): the difference is {row.difference:z.2f} "
        f"points (95% interval {row.low:z.2f} to {row.high:z.2f}; corrected "
        f"{p_value(row.p_corrected)})."
    )
    if max(row.gain_a, row.gain_b) <= 0:
        text += " Neither gain is positive, so this does not say which explains more."
    return text


def _compare_latencies(group: GroupResult, labels: list[str]) -> Iterator[str]:
    table = _among(attempt(group.latency_differences), labels)
    is_uncorrected = False
    for latency, pairs in [] if table.empty else table.groupby("latency", sort=False):
        differs = (pairs["low"] > 0) | (pairs["high"] < 0)
        if len(pairs) > 1:
            for later, earlier in _order(pairs[differs]).items():
                yield f"The {latency} is later for {later} than for {listed(earlier)}."
            yield when(not differs.any(), f"No two {latency}s differ reliably.")
            is_uncorrected |= differs.any()
            continue
        row = pairs.iloc[0]
        verb = "differ" if differs.any() else "do not differ reliably"
        yield (
            f"The {latency}s {verb}: that of {row.model_a} less that of {row.model_b} "
            f"is {ms(row.difference)} (95% interval {ms(row.low)} to {ms(row.high)})."
        )
    if is_uncorrected:
        yield "That rests on each pair's 95% interval, uncorrected for the many pairs."


def comparison_tables(subject: Subject) -> Iterator[Table]:
    """List every pair's differences in gain and in latency."""
    for spaces in subject.groups:
        if (group := spaces[0].group) is None or subject.untested:
            continue
        labels = [space.label for space in spaces if not space.failed]
        condition = _condition(subject, spaces[0])
        if not (gains := _among(attempt(group.compare_gains), labels)).empty:
            caption = (
                f"Gains in percent, averaged over {group.main_kind} windows. Paired t "
                "tests, with participants and concepts as samples; p is corrected for "
                "the number of pairs, and the intervals are not."
            )
            yield Table("Gains compared", sentences(caption, condition), _gains(gains))
        times = _among(attempt(group.latency_differences), labels)
        if not (times.empty or subject.is_paper):
            caption = (
                "A less B. Each interval is over participants, for its pair alone."
            )
            rows = _latencies(times)
            yield Table("Latencies compared", sentences(caption, condition), rows)


def _gains(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "A": row.model_a,
            "B": row.model_b,
            "Gain of A": f"{row.gain_a:z.2f}",
            "Gain of B": f"{row.gain_b:z.2f}",
            "A less B": f"{row.difference:z.2f}",
            "95% interval": f"{row.low:z.2f} to {row.high:z.2f}",
            "Test": f"t({row.df:.1f}) = {row.t:z.2f}, {p_value(row.p_corrected)}",
        }
        for _, row in table.iterrows()
    )


def _latencies(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Latency": row.latency,
            "A": row.model_a,
            "B": row.model_b,
            "Difference": ms(row.difference),
            "95% interval": f"{ms(row.low)} to {ms(row.high)}",
        }
        for _, row in table.sort_values("latency", kind="stable").iterrows()
    )
