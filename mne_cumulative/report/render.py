"""What a report is made of, and its HTML. All text is escaped here."""

import base64
import html
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import mne
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from .._files import safe_name
from .._progress import bar, part

# MNE's page has no viewport, and a side bar that would fill a phone's screen.
_HEAD = '<meta name="viewport" content="width=device-width, initial-scale=1">'
_CSS = """
.accordion-body :is(p, figcaption) { max-width: 80ch; overflow-wrap: anywhere; }
.accordion-body h6 { font-weight: 700; margin-top: 1.3rem; }
.accordion-body figure { margin: 0 0 2rem; overflow-x: auto; }
.accordion-body figcaption { color: #444; font-size: 0.92rem; margin: 0.4rem 0; }
.accordion-body img { max-width: 100%; height: auto; }
.accordion-body .table { width: auto; }
.accordion-body .table :is(th, td) { padding: 0.25rem 0.6rem; text-align: left; }
.accordion-button .badge, #filter-by-tags-dropdown-menu { display: none; }
@media (max-width: 768px) {
  #toc { display: none; }
  #content { margin-left: 0; width: 100%; padding: 0; }
  #top-bar .fs-3 { font-size: 1rem !important; white-space: normal; }
}
"""
# Text stays text, to be edited, and the same figure gives the same bytes.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "mne-cumulative"}
_RASTER_DPI = 130  # of the parts, such as cortices, that are no vectors


@dataclass(frozen=True)
class Passage:
    """Paragraphs, under a heading if there is one."""

    heading: str
    paragraphs: Sequence[str]


@dataclass(frozen=True)
class Table:
    """A table whose columns are named for the reader."""

    name: str
    caption: str
    rows: pd.DataFrame


@dataclass(frozen=True)
class Plot:
    """A figure that is not drawn yet. ``draw`` takes ``show``."""

    name: str
    caption: str
    draw: Callable[..., Figure]


Block = Passage | Table | Plot
Sections = dict[str, Iterable[Block]]


def render(sections: Sections, title: str) -> tuple[mne.Report, dict[str, bytes]]:
    """Return the report without its empty sections, and its figures by file name."""
    report = mne.Report(title=title, verbose=False)
    report.include += _HEAD
    report.add_custom_css(_CSS)
    figures: dict[str, bytes] = {}
    with bar("Drawing the report"):
        listed = {heading: list(blocks) for heading, blocks in sections.items()}
        n_plots = sum(isinstance(b, Plot) for blocks in listed.values() for b in blocks)
        for heading, blocks in listed.items():
            content = ""
            for block in blocks:
                with part(1 / n_plots if isinstance(block, Plot) else 0):
                    content += _to_html(block, figures)
            if content:
                report.add_html(content, heading)
    return report, figures


def _to_html(block: Block, figures: dict[str, bytes]) -> str:
    if isinstance(block, Passage):
        text = "".join(_tag("p", each) for each in block.paragraphs)
        return text and _tag("h6", block.heading) + text
    caption = (
        f"<figcaption>{_tag('b', f'{block.name}.')} "
        f"{html.escape(block.caption)}</figcaption>"
    )
    if isinstance(block, Table):
        if block.rows.empty:
            return ""
        table = block.rows.to_html(
            index=False,
            border=0,
            classes="table table-sm",
            float_format="{:.4g}".format,
            na_rep="",
        )
        return f"<figure>{caption}{table}</figure>"
    figures[_free_name(block.name, figures)] = svg = _to_svg(block.draw(show=False))
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    image = f'<img alt="{html.escape(block.name)}" src="{source}">'
    return f"<figure>{image}{caption}</figure>"


def _tag(name: str, text: str) -> str:
    return text and f"<{name}>{html.escape(text, quote=False)}</{name}>"


def _free_name(name: str, taken: Iterable[str]) -> str:
    stem = safe_name("-".join(name.replace(",", "").lower().split()))
    count = sum(each.startswith((f"{stem}.", f"{stem}~")) for each in taken)
    return f"{stem}~{count + 1}.svg" if count else f"{stem}.svg"


def _to_svg(fig: Figure) -> bytes:
    """Render a figure, once for both the page and its own file, and close it."""
    import matplotlib.pyplot as plt

    # This saves a third of the time: matplotlib would measure the ticks of axes that
    # are off, and with a layout engine it would go through the drawing twice.
    for ax in fig.axes:
        if not ax.axison:
            ax.xaxis.set_visible(False)
            ax.yaxis.set_visible(False)
    if engine := fig.get_layout_engine():
        engine.execute(fig)
        fig.set_layout_engine(None)
    content = io.BytesIO()
    with rc_context(_SVG):
        fig.savefig(content, format="svg", dpi=_RASTER_DPI, metadata={"Date": None})
    plt.close(fig)
    return content.getvalue()
