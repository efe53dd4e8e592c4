"""The figures and tables behind the findings on information and its timing."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from ..arrivals.result import round_out
from ..decoding.results.checks import CHECK_LEVEL
from ..inputs import GENERALIZING
from ..viz.decoding import plot_matrices, plot_participant_curves
from ..viz.group import plot_models
from .evidence import Evidence, Subject, attempt, confound_names
from .inference import CHECKS, uses_information_test
from .render import Block, Plot, Table
from .words import LEVEL, each, listed, p_alone, sentences, when


def _doubt(spaces: list[Evidence]) -> str:
    names = [space.name for space in spaces if space.failed]
    return when(
        names,
        f"A check failed {each('for', names)}, so the stimulus may not be the cause.",
    )


def _suffix(subject: Subject, spaces: list[Evidence]) -> str:
    """Tell the analysis with confounds from that without, in a figure's name."""
    if names := confound_names(spaces[0].result):
        return f" beyond {listed(names)}"
    return " with the confounds left in" if subject.left_in else ""


def _marks(spaces: list[Evidence]) -> str:
    if not any(o.ranges for space in spaces for o in space.outcomes.values()):
        return ""
    group, first = spaces[0].group, spaces[0]
    test = "refit test"
    if group and group.speaks_of_population:
        test = "population test"
    elif group:
        test = "group test"
    elif uses_information_test(first.result, str(first.kind)):
        test = "information test"
    return f"Dots mark windows with a corrected p < {LEVEL} in the {test}."


def information_exhibits(subject: Subject) -> Iterator[Block]:
    """Show the curves, and list their tests and the checks."""
    for spaces in subject.groups:
        with_curves = [space for space in spaces if space.kind]
        if with_curves and not (subject.group and _cannot_plot(subject)):
            yield from _curves(subject, with_curves)
    yield _test_table(subject)
    yield _check_table(subject)


def _cannot_plot(subject: Subject) -> bool:
    return bool(subject.untested and len(subject.first.permutations))


def _curves(subject: Subject, spaces: list[Evidence]) -> Iterator[Plot]:
    suffix, notes = _suffix(subject, spaces), sentences(_marks(spaces), _doubt(spaces))
    gain = "Improvement of the held-out score on the baseline"
    if (group := spaces[0].group) is None:
        panels = {s.label: partial(s.result.plot, legend=False) for s in spaces}
        caption = f"{gain}: mean and standard error over concepts."
        if subject.is_trials:
            caption = (
                "The held-out score, averaged over folds. They share training data, so "
                "they give no standard error."
            )
        draw = partial(
            plot_models, panels, "one recording", not subject.is_trials, None
        )
        yield Plot(f"Decoding{suffix}", sentences(caption, notes), draw)
        return
    over = f"mean and standard error over {len(group.participants)} participants."
    if not (subject.untested or subject.is_paper):
        caption = f"The z that is tested, which is 0 by chance: {over}"
        draw = partial(group.plot, measure="z")
        yield Plot(f"Information{suffix}", sentences(caption, notes), draw)
    what, measure = (
        ("The held-out score", "score") if subject.is_trials else (gain, "gain")
    )
    draw = partial(group.plot, measure=measure)
    yield Plot(f"Decoding{suffix}", sentences(f"{what}: {over}", notes), draw)


def _test_table(subject: Subject) -> Table:
    rows = [
        {
            "About": space.tested,
            "Test": f"{kind} beats chance",
            "Significant windows (their ends)": outcome.text,
            "Smallest corrected p": p_alone(outcome.p),
        }
        for space in subject.everything
        for kind, outcome in space.outcomes.items()
    ]
    contrasts = [row for space in subject.spaces for row in _contrasts(space)]
    caption = sentences(
        "Each curve is corrected over its own windows.",
        when(
            contrasts,
            'That one kind of window "beats" another means by more than under the '
            "permutations. A longer window averages noise away, so this does not show "
            "that new information arrives.",
        ),
        _doubt(subject.everything),
    )
    return Table("Tests", caption, pd.DataFrame(rows + contrasts))


def _contrasts(space: Evidence) -> Iterator[dict[str, str]]:
    if not space.outcomes or (space.group and space.group.speaks_of_population):
        return
    group = space.group
    ranges = (
        group.significant_ranges().loc[space.label]
        if group
        else space.result.significant_ranges()
    )
    for test, text in ranges["text"].items():
        if str(test).endswith(tuple(f"beats {kind}" for kind in space.result)):
            yield {
                "About": space.tested,
                "Test": str(test),
                "Significant windows (their ends)": text,
            }


def _check_table(subject: Subject) -> Table:
    needed = round(1 / CHECK_LEVEL) - 1
    passed = "passed"
    if len(subject.first.permutations) < needed:
        passed = f"undecided (needs at least {needed} permutations)"
    rows = [
        {
            "About": space.name,
            "Check": name,
            "p": p_alone(p),
            "Outcome": "failed" if name in space.failed else passed,
        }
        for space in subject.everything
        for name, p in _check_pvalues(space).items()
    ]
    done = dict.fromkeys(row["Check"] for row in rows)
    caption = sentences(
        f"Permutation tests for {', and for '.join(CHECKS[name] for name in done)}.",
        f"A check fails if it finds that, with p of {CHECK_LEVEL} or less.",
        *(
            f'These data do not allow the check "{name}".'
            for name in CHECKS
            if name not in done
        ),
    )
    return Table("Checks", caption, pd.DataFrame(rows))


def _check_pvalues(space: Evidence) -> dict[str, float]:
    if space.group is None:
        return {name: t.pvalues.item() for name, t in space.result.checks.items()}
    table = attempt(space.group.checks)
    return {} if table is None else dict(table.loc[space.label, "p"])


def arrival_exhibits(subject: Subject) -> Iterator[Block]:
    """Show the dimensions of each space in which any could be timed."""
    timed = [
        (space, space.arrivals)
        for space in subject.spaces
        if space.arrivals and space.arrivals.n_dimensions and not space.failed
    ]
    for space, arrivals in timed:
        below = space.whole if space.whole and space.whole.curve_kinds else None
        caption = sentences(
            "Each row is a dimension of the features, named by the concepts at its two "
            "ends. Its energy in held-out concepts is scaled to its peak, with a "
            "standard error; the dot and bar are its onset and 95% interval.",
            when(
                below,
                f"Below are the {'grand average' if space.group else 'recording'}'s "
                "decoding curves, with the onsets as dotted lines.",
            ),
        )
        draw = partial(arrivals.plot, below, title=space.label)
        yield Plot(f"Arrivals, {space.label}", caption, draw)
    rows = [
        {
            "Feature space": space.label,
            "Onset (ms)": f"{1000 * row.onset:z.0f}",
            "95% interval": "{} to {}".format(*round_out(row.ci_low, row.ci_high)),
            "One end": row.one_end,
            "The other end": row.other_end,
        }
        for space, arrivals in timed
        for _, row in arrivals.to_data_frame().iterrows()
    ]
    caption = "The dimensions in order of arrival, and the concepts at their two ends."
    yield Table("Dimensions", caption, pd.DataFrame(rows))


def generalization_exhibits(subject: Subject) -> Iterator[Block]:
    """Show each space's matrix, with its significant cells outlined."""
    matrices = {
        space.label: space.whole
        for space in subject.spaces
        if space.whole and GENERALIZING.name in space.whole
    }
    if not matrices:
        return
    windows = {name: result[GENERALIZING.name] for name, result in matrices.items()}
    cells = {name: w.test.pvalues_corrected < LEVEL for name, w in windows.items()}
    caption = sentences(
        "Each sliding window's decoder, tested on every window"
        + (", in the grand average." if subject.group else "."),
        "Purple is better than the baseline, and grey worse.",
        when(
            any(own.any() for own in cells.values()),
            f"Outlined cells have a corrected p < {LEVEL}.",
        ),
        _doubt(subject.spaces),
    )
    gains = {name: window.gain.mean(axis=0) for name, window in windows.items()}
    axes = {name: (r.times, r.settings["bin_width"]) for name, r in matrices.items()}
    draw = partial(plot_matrices, axes, gains, cells)
    yield Plot(f"Generalization{_suffix(subject, subject.spaces)}", caption, draw)


def participant_exhibits(subject: Subject) -> Iterator[Block]:
    """Show every participant's curve, and list the data that each gave."""
    if (group := subject.group) is None:
        return
    if (kind := subject.spaces[0].kind) is not None:
        gains = {
            space.label: np.array([r[kind].gain.mean(axis=0) for r in space.results])
            for space in subject.spaces
        }
        caption = f"Each participant's gain in {kind} windows, and in bold their mean."
        draw = partial(plot_participant_curves, group.times, gains, kind)
        yield Plot(f"Participants{_suffix(subject, subject.spaces)}", caption, draw)
    yield Table(
        "Data used",
        "The data that went into each analysis.",
        _coverage(group.coverage()),
    )


def _coverage(table: pd.DataFrame) -> pd.DataFrame:
    names = dict(
        n_trials="Trials",
        n_excluded_trials="Trials left out",
        n_concepts="Concepts",
        n_channels="Channels",
        missing_concepts="Missing concepts",
        missing_channels="Missing channels",
    )
    table = table[[name for name in names if table[name].astype(bool).any()]]
    for name in {"missing_concepts", "missing_channels"} & set(table):
        table = table.assign(**{name: [listed(x.split(", "), 8) for x in table[name]]})
    return table.rename(columns=names).reset_index(names="Participant")
