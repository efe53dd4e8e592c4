"""The sections of a report."""

import html
from collections.abc import Callable, Iterable, Mapping
from functools import partial

import mne
import pandas as pd
from matplotlib.figure import Figure

from .._files import PathLike, atomic_path
from ..decoding import DecodingResult
from ..features.space import FeatureSpace, check_spaces
from ..inputs import GENERALIZING
from ..study import GroupResult, NoSuchResult
from ..viz.features import plot_similarity
from ..viz.schematic import plot_method
from . import prose

Features = FeatureSpace | Mapping[str, FeatureSpace]
_TIMES = ("mean", "se", "low", "high", "onset", "estimate")
# MNE's page has no viewport, and a side bar that would fill a phone's screen.
_HEAD = '<meta name="viewport" content="width=device-width, initial-scale=1">'
_CSS = """
.accordion-body :is(p, figcaption) { max-width: 75ch; overflow-wrap: anywhere; }
.accordion-body img { max-width: 100%; height: auto; }
.accordion-body .table { width: auto; }
.accordion-body .table :is(th, td) { padding: 0.25rem 0.6rem; }
.accordion-body th { text-align: left; }
.accordion-button .badge, #filter-by-tags-dropdown-menu { display: none; }
@media (max-width: 768px) {
  #toc { display: none; }
  #content { margin-left: 0; width: 100%; padding: 0; }
  #top-bar .fs-3 { font-size: 1rem !important; white-space: normal; }
}
"""
_CURVES = (
    "Mean and standard error over concepts. The dashed line is the score for "
    "predicting the training mean. Marks show p < 0.05 after correction."
)
_MATRIX = (
    "Each decoder is tested on every window; purple is better than the baseline, and "
    "significant cells have p < 0.05 after correction."
)


def _text(paragraphs: Iterable[str]) -> str:
    return "".join(f"<p>{html.escape(text)}</p>" for text in paragraphs)


def _table(table: pd.DataFrame, caption: str) -> str:
    """Format a table, with its times in milliseconds."""
    columns = [name for name in _TIMES if name in table]
    table = table.assign(**{name: 1000 * table[name] for name in columns})
    table = table.rename(columns={name: f"{name} (ms)" for name in columns})
    if any(table.index.names):
        table = table.reset_index()
    body = table.to_html(
        index=False,
        border=0,
        classes="table table-sm",
        float_format="{:.4g}".format,
        na_rep="",
    )
    return f'{_text([caption])}<div class="overflow-auto">{body}</div>'


def _add_result(
    report: mne.Report, results: Mapping[str, DecodingResult], note: str
) -> None:
    prefixes = {name: "" if name == "" else f"{name}: " for name in results}
    found = (prefixes[name] + prose.findings(r) for name, r in results.items())
    report.add_html(note + _text(found), "Findings")
    for name, result in results.items():
        if result.curve_kinds:
            _add_figure(report, result.plot, _CURVES, f"{prefixes[name]}Curves")
        if GENERALIZING.name in result:
            title = f"{prefixes[name]}Generalization"
            _add_figure(report, result.plot_generalization, _MATRIX, title)
        summary = pd.DataFrame(result.summary().items(), columns=["Item", "Value"])
        report.add_html(_table(summary, ""), f"{prefixes[name]}Summary")
    every = list(results.values())
    report.add_html(_text([prose.methods(every), prose.software(every[0])]), "Methods")


def _add_figure(
    report: mne.Report, plot: Callable[..., Figure], caption: str, title: str
) -> None:
    import matplotlib.pyplot as plt

    fig = plot(show=False)
    report.add_figure(fig, title, caption=caption)
    plt.close(fig)


def _add_group(
    report: mne.Report, group: GroupResult, features: Features | None, note: str
) -> None:
    def figure(title: str, plot: Callable[..., Figure], caption: str) -> None:
        try:
            _add_figure(report, plot, caption, title)
        except NoSuchResult as error:  # as with plateaus of pure noise
            report.add_html(_text([f"Not available. {error}"]), title)

    def table(title: str, make: Callable[[], pd.DataFrame], caption: str) -> None:
        try:
            report.add_html(_table(make(), caption), title)
        except NoSuchResult as error:
            report.add_html(_text([f"Not available. {error}"]), title)

    report.add_html(note + _text(prose.group_findings(group)), "Findings")
    caption = "A sliding window sees one bin; a cumulative one, all so far."
    figure("Figure 1b. The method", plot_method, caption)
    figure("Figure 2. Grand average", group.plot_grand_average, f"{_MATRIX} {_CURVES}")
    caption = "Grand-average plateaus, from a mixed model."
    figure("Figure 3. Plateaus and onsets", group.plot_plateaus, caption)
    table("Plateau after onset", group.onset_tests, "One-sided tests.")
    for model in group.models:
        plot = partial(group.plot_participants, model)
        figure(f"Figure 4. Participants, {model}", plot, _CURVES)
    table(
        "Group test",
        lambda: group.significant_ranges()["text"].to_frame("windows"),
        "The participants' mean curves against the mean of their own nulls. It "
        "shows information in at least some of them.",
    )
    caption = "Estimates from the mixed model, and the SD of the cumulative curves."
    figure("Figure 5. Variation", group.plot_variation, caption)
    table(
        "Table 1. Mixed model",
        lambda: group.table1().rename_axis("effect"),
        "The paper's Type III tests. They take concepts as independent, so their "
        "p-values are too small; the findings use the test over participants.",
    )
    caption = "That model's marginal means, with 95% intervals."
    table("Table 2. Plateaus", group.table2, caption)
    caption = "Tukey contrasts on the participants' mean plateaus."
    table("Plateau contrasts", lambda: group.compare_plateaus().contrasts, caption)
    spaces = [] if features is None else list(check_spaces(features).values())
    if (rdms := group.sensor_rdms) is not None:
        known = spaces[0].categories if spaces and rdms.categories is None else None
        caption = "Correlation distances between concepts, averaged over participants."
        figure("Figure 6. Sensor RDMs", partial(rdms.plot, categories=known), caption)
    if features is not None:
        plot = partial(plot_similarity, features, concepts=group.first.concepts)
        figure("Figure 7. Feature spaces", plot, "How alike the concepts are in each.")
    what = "Mean RSA score in significant clusters." if group.clusters else "RSA score."
    own = next(iter(group.searchlights.values()), {})
    shown = group.clusters or own
    for model in shown:
        figure(f"Figure 8. Searchlight RSA, {model}", shown[model].plot, what)
    table("Data used", group.coverage, "Concepts, channels and excluded trials.")
    methods = [prose.group_methods(group), prose.software(group.first)]
    report.add_html(_text(methods), "Methods")


def make_report(
    result: DecodingResult | dict[str, DecodingResult] | GroupResult,
    features: Features | None = None,
    *,
    title: str = "Cumulative decoding",
    note: str | None = None,
) -> mne.Report:
    """Lay results out as a report, from the findings to a methods paragraph.

    Parameters
    ----------
    result : DecodingResult | dict of DecodingResult | GroupResult
        What to report.
    features : FeatureSpace | dict of FeatureSpace | None
        For a group, the feature spaces, whose similarities are then shown.
    title : str
        The page's title.
    note : str | None
        A paragraph to put before the findings.

    Returns
    -------
    report : mne.Report
        A report that can be added to, and saved as one self-contained page.
    """
    report = mne.Report(title=title, img_max_width=None, verbose=False)
    report.include += _HEAD
    report.add_custom_css(_CSS)
    note = "" if note is None else f"<p><em>{html.escape(note)}</em></p>"
    if isinstance(result, GroupResult):
        _add_group(report, result, features, note)
    else:
        _add_result(report, result if isinstance(result, dict) else {"": result}, note)
    return report


def save_report(report: mne.Report, fname: PathLike, *, overwrite: bool) -> None:
    """Write a report's page whole, or not at all."""
    with atomic_path(fname, overwrite=overwrite) as partial_file:
        report.save(partial_file, open_browser=False, overwrite=True, verbose=False)
