"""The findings: a few plain sentences for each of the reader's questions."""

from collections.abc import Callable, Iterable, Iterator

from ..inputs import counted
from . import information, timing
from .comparisons import compare_spaces
from .evidence import Subject
from .render import Passage
from .similarity import locate_similarity
from .words import listed, sentences, when


def answer_questions(subject: Subject) -> list[Passage]:
    """Return the questions that these results speak to, with their answers."""
    questions: dict[str, Callable[[Subject], Iterable[str]]] = {
        "A check failed": information.report_failed_checks,
        "In short": information.sum_up,
        "Is there information?": information.report_information,
        "From when?": timing.report_onsets,
        "Does it accumulate?": timing.report_arrivals,
        "When does decoding stop improving?": timing.report_plateaus,
        "Do decoders generalize over time?": timing.report_generalization,
        "Which feature space explains more?": compare_spaces,
        "Where is the brain's similarity like the features'?": locate_similarity,
        "What was left out?": _report_losses,
    }
    answers = {q: list(filter(None, ask(subject))) for q, ask in questions.items()}
    return [Passage(question, texts) for question, texts in answers.items() if texts]


def _report_losses(subject: Subject) -> Iterator[str]:
    settings = [result.settings for result in subject.spaces[0].results]
    keys = "excluded_trials", "excluded_test_trials"
    if count := sum(len(own.get(key, ())) for own in settings for key in keys):
        lost = listed(subject.lost_concepts, 10)
        whose = when(subject.group, " in at least one participant")
        yield sentences(
            f"We left out {counted(count, 'trial')} with an amplitude of over "
            f"{settings[0]['reject']:g} times the median.",
            when(lost, f"That left no trial of {lost}{whose}."),
        )
    if reason := subject.no_grand_average:
        yield f"There is no grand average. {reason}"
