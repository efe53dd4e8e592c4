"""A report's sections, in the order of the reader's questions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import mne

from .._folder import OutputFolder
from ..arrivals import Arrivals
from ..features.space import FeatureSpace, check_spaces
from ..viz.schematic import plot_method
from . import exhibits, inference, methods, paper, similarity, trials
from .comparisons import comparison_tables
from .evidence import Reportable, Subject, weigh
from .questions import answer_questions
from .render import Block, Passage, Plot, Sections, render

Features = FeatureSpace | Mapping[str, FeatureSpace]
REPORT, FIGURES = "report.html", "figures"
_TITLE = "Cumulative decoding"


def make_report(
    result: Reportable,
    features: Features | None = None,
    *,
    arrivals: Arrivals | Mapping[str, Arrivals] | None = None,
    title: str = _TITLE,
    note: str | None = None,
) -> mne.Report:
    """Lay results out as a report: findings, their figures and tables, and methods.

    It has only the sections that the results allow. The paper's own tables and
    figures are added for results computed with ``paper=True``.

    Parameters
    ----------
    result : DecodingResult | dict of DecodingResult | GroupResult
        What to report. A dict has one recording's result for each feature space.
    features : FeatureSpace | dict of FeatureSpace | None
        The feature spaces, whose similarities are then shown.
    arrivals : Arrivals | dict of Arrivals | None
        For one recording, what :func:`find_arrivals` gave. A group has its own.
    title : str
        The page's title.
    note : str | None
        A paragraph to put before the findings.

    Returns
    -------
    report : mne.Report
        A report that can be added to, and saved as one self-contained page.

    Examples
    --------
    >>> make_report(result).save("report.html", open_browser=False)  # doctest: +SKIP
    """
    subject = weigh(result, arrivals)
    sections = _sections(subject, answer_questions(subject), features, note)
    return render(sections, title)[0]


def write_report(
    folder: OutputFolder,
    result: Reportable,
    features: Features | None = None,
    *,
    arrivals: Mapping[str, Arrivals] | None = None,
    note: str | None = None,
    source: str = "",
) -> list[str]:
    """Write the page, and each of its figures as an SVG file; return the findings."""
    subject = weigh(result, arrivals)
    answers = answer_questions(subject)
    report, figures = render(_sections(subject, answers, features, note), _TITLE)
    for name, content in figures.items():
        with folder.writing(f"{FIGURES}/{name}", source) as path:
            path.write_bytes(content)
    with folder.writing(REPORT, source) as path:
        report.save(path, open_browser=False, overwrite=True, verbose=False)
    return _as_text(answers)


def findings(
    result: Reportable, arrivals: Mapping[str, Arrivals] | None = None
) -> list[str]:
    """Return the findings as plain text, one entry a question."""
    return _as_text(answer_questions(weigh(result, arrivals)))


def _as_text(answers: list[Passage]) -> list[str]:
    return ["\n".join([answer.heading, *answer.paragraphs]) for answer in answers]


def _sections(
    subject: Subject,
    answers: list[Passage],
    features: Features | None,
    note: str | None,
) -> Sections:
    given = {} if features is None else check_spaces(features)
    spaces = {str(name or subject.spaces[0].label): s for name, s in given.items()}
    return {
        "Findings": [Passage("", [note or ""]), *answers],
        "Information over time": exhibits.information_exhibits(subject),
        "Arrivals": exhibits.arrival_exhibits(subject),
        "Generalization over time": exhibits.generalization_exhibits(subject),
        "Feature spaces compared": comparison_tables(subject),
        "Similarity": similarity.similarity_figures(subject, spaces),
        "Participants": exhibits.participant_exhibits(subject),
        "As in the paper": paper.paper_exhibits(subject),
        "Methods": _methods(subject, spaces),
    }


def _methods(subject: Subject, spaces: Mapping[str, FeatureSpace]) -> Iterator[Block]:
    # A study's spaces are analysed alike, but a dict of results may hold anything.
    alone = [replace(subject, spaces=[space]) for space in subject.spaces]
    if not subject.study and len(set(map(_procedure, alone))) > 1:
        for one in alone:
            yield Passage(one.spaces[0].label, _describe(one, spaces))
        return
    yield Passage("", _describe(subject, spaces))
    if methods.fits_the_diagram(subject.first):
        caption = "A sliding window sees one bin, and a cumulative one all bins so far."
        yield Plot("The method", caption, plot_method)


def _procedure(subject: Subject) -> tuple[str, str, str]:
    """Describe the data, the decoder and the tests, which spaces usually share."""
    decoder = trials.describe_decoder if subject.is_trials else methods.describe_decoder
    tests = inference.describe_tests(subject)
    return methods.describe_data(subject), decoder(subject), tests


def _describe(subject: Subject, spaces: Mapping[str, FeatureSpace]) -> list[str]:
    data, decoder, tests = _procedure(subject)
    targets = trials.describe_target if subject.is_trials else methods.describe_features
    return [
        data,
        targets(subject),
        decoder,
        tests,
        inference.describe_group(subject),
        inference.describe_timing(subject),
        paper.describe_mixed_models(subject),
        similarity.describe_rsa(subject, spaces),
        methods.describe_software(subject.first),
    ]
