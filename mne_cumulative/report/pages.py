"""The sections of a report."""

import base64
import html
import io
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import mne
import pandas as pd

from .._files import PathLike, atomic_path
from ..decoding import DecodingResult
from ..study import GroupResult
from ..study.plateaus import NoSuchResult
from ..viz.features import plot_similarity
from ..viz.schematic import plot_method
from . import prose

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


def _figure(plot: Callable[..., Any], caption: str) -> str:
    import matplotlib.pyplot as plt

    fig, image = plot(show=False), io.BytesIO()
    fig.savefig(image, format="png", dpi=110)
    plt.close(fig)
    data, caption = base64.b64encode(image.getvalue()).decode(), html.escape(caption)
    return (
        f'<figure><img alt="{caption}" src="data:image/png;base64,{data}">'
        f'<figcaption class="figure-caption">{caption}</figcaption></figure>'
    )


def _table(table: pd.DataFrame, caption: str, times: Iterable[str] = ()) -> str:
    """Format a table, with the columns ``times`` in milliseconds."""
    columns = [name for name in times if name in table]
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


def _result_sections(results: Mapping[Any, DecodingResult]) -> dict[str, str]:
    prefixes = {name: "" if name is None else f"{name}: " for name in results}
    sections = {
        "Findings": _text(prefixes[n] + prose.findings(r) for n, r in results.items())
    }
    for name, result in results.items():
        summary = pd.DataFrame(result.summary().items(), columns=["Item", "Value"])
        parts = [_figure(result.plot, _CURVES)] if result.curve_kinds else []
        if "generalizing" in result:
            parts.append(_figure(result.plot_generalization, _MATRIX))
        parts.append(_table(summary, "Summary"))
        sections[f"{prefixes[name]}Decoding over time"] = "".join(parts)
    every = list(results.values())
    sections["Methods"] = _text([prose.methods(every), prose.software(every[0])])
    return sections


def _group_sections(group: GroupResult, features: Any) -> dict[str, str]:
    means = ("mean", "se", "low", "high", "onset", "estimate")

    def figure_5() -> str:
        peaks = group.between_participant_sd().idxmax().rename_axis("model")
        caption = "Estimates from the mixed model, and the SD of the cumulative curves."
        return _figure(group.plot_variation, caption) + _table(
            peaks.to_frame("peak"), "When participants differ most", ["peak"]
        )

    builders: dict[str, Callable[[], str]] = {
        "Findings": lambda: _text(prose.group_findings(group)),
        "Figure 1b. The method": lambda: _figure(
            plot_method, "A sliding window sees one bin; a cumulative one, all so far."
        ),
        "Figure 2. Grand average": lambda: _figure(
            group.plot_grand_average, f"{_MATRIX} {_CURVES}"
        ),
        "Figure 3. Plateaus and onsets": lambda: (
            _figure(group.plot_plateaus, "Grand-average plateaus, from a mixed model.")
            + _table(
                group.onset_tests(), "Is the plateau later? One-sided tests.", means
            )
        ),
        "Figure 4. Participants": lambda: "".join(
            _figure(partial(group.plot_participants, model), f"{model}. {_CURVES}")
            for model in group.models
        ),
        "Group test": lambda: _table(
            group.significant_ranges()["text"].to_frame("windows"),
            "The participants' mean curves against the mean of their own nulls. It "
            "shows information in at least some of them.",
        ),
        "Figure 5. Variation": figure_5,
        "Table 1. Mixed model": lambda: _table(
            group.table1().rename_axis("effect"),
            "The paper's Type III tests. They take concepts as independent, so their "
            "p-values are too small; the findings use the test over participants.",
        ),
        "Table 2. Plateaus": lambda: _table(
            group.table2(), "That model's marginal means, with 95% intervals.", means
        ),
        "Plateau contrasts": lambda: _table(
            group.compare_plateaus().contrasts,
            "Tukey contrasts on the participants' mean plateaus.",
            means,
        ),
    }
    if group.sensor_rdms is not None:
        spaces = features.values() if isinstance(features, Mapping) else [features]
        known = [space.categories for space in spaces if space is not None]
        categories = (
            known[0] if known and group.sensor_rdms.categories is None else None
        )
        builders["Figure 6. Sensor RDMs"] = lambda: _figure(
            partial(group.sensor_rdms.plot, categories=categories),
            "Correlation distances between concepts, averaged over participants.",
        )
    if features is not None:
        concepts = group.results_of(group.models[0])[0].concepts
        builders["Figure 7. Feature spaces"] = lambda: _figure(
            partial(plot_similarity, features, concepts=concepts),
            "Cosine similarity between concepts in each feature space.",
        )
    if group.searchlights:
        shown = group.clusters or next(iter(group.searchlights.values()))
        what = (
            "Mean RSA score in significant clusters" if group.clusters else "RSA score"
        )
        builders["Figure 8. Searchlight RSA"] = lambda: "".join(
            _figure(maps.plot, f"{model}. {what}.") for model, maps in shown.items()
        )
    builders["Data used"] = lambda: _table(group.coverage(), "Concepts and channels")
    builders["Methods"] = lambda: _text(
        [
            prose.group_methods(group),
            prose.software(group.results_of(group.models[0])[0]),
        ]
    )
    sections = {}
    for title, build in builders.items():
        try:
            sections[title] = build()
        except NoSuchResult as error:
            # These data have no such result, as with plateaus of pure noise.
            sections[title] = _text([f"Not available. {error}"])
    return sections


def make_report(
    result: DecodingResult | dict[Any, DecodingResult] | GroupResult,
    features: Any = None,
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
    if isinstance(result, GroupResult):
        sections = _group_sections(result, features)
    else:
        sections = _result_sections(
            result if isinstance(result, dict) else {None: result}
        )
    if note is not None:
        sections["Findings"] = (
            f"<p><em>{html.escape(note)}</em></p>{sections['Findings']}"
        )
    report = mne.Report(title=title, verbose=False)
    report.include += _HEAD
    report.add_custom_css(_CSS)
    for heading, content in sections.items():
        report.add_html(content, heading)
    return report


def save_report(report: mne.Report, fname: PathLike, *, overwrite: bool) -> None:
    """Write a report's page whole, or not at all."""
    with atomic_path(fname, overwrite=overwrite) as partial_file:
        report.save(partial_file, open_browser=False, overwrite=True, verbose=False)
