"""Numbers and lists as they are written in a paper."""

from collections.abc import Iterable

from ..study.population import ALPHA

LEVEL = ALPHA  # of every test that a report rests on, after correction


def ms(seconds: float) -> str:
    """Write a time in milliseconds."""
    return f"{round(1000 * seconds, 1) + 0:g} ms"  # adding zero turns -0 into 0


def p_value(value: float) -> str:
    """Write a p-value with its relation, as in "p = 0.012"."""
    if value < 0.0005:
        return "p < 0.001"
    digits = 4 if round(value, 3) == LEVEL else 3  # show on which side of it p lies
    return f"p = {value:.{digits}f}"


def p_alone(value: float) -> str:
    """Write a p-value for a table, whose heading says what it is."""
    return p_value(value).removeprefix("p ").removeprefix("= ")


def listed(items: Iterable[object], limit: int | None = None) -> str:
    """Write "a, b and c", with a count in place of the items beyond ``limit``."""
    texts = [str(item) for item in items]
    if limit is not None and len(texts) > limit + 1:
        texts = [*texts[:limit], f"{len(texts) - limit:,} more"]
    if len(texts) < 2:
        return "".join(texts)
    return f"{', '.join(texts[:-1])} and {texts[-1]}"


def each(preposition: str, names: Iterable[str]) -> str:
    """Write "for a and b" or, if the names hold an "and", "for a, and for b and c"."""
    names = list(dict.fromkeys(names))
    if len(names) < 2 or not any(" and " in name for name in names):
        return f"{preposition} {listed(names)}"
    *most, last = (f"{preposition} {name}" for name in names)
    return f"{', '.join(most)}, and {last}"


def span(counts: Iterable[int], noun: str) -> str:
    """Write "1 channel", "8 channels" or, if the counts differ, "6 to 8 channels"."""
    fewest, *_, most = sorted([round(count) for count in counts] * 2)
    amount = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    return f"{amount} {noun}{when(most != 1, 's')}"


def sentences(*parts: str | None) -> str:
    """Join those of the sentences that are not empty."""
    return " ".join(filter(None, parts))


def capital(text: str) -> str:
    """Start with a capital, and leave the rest as it is."""
    return text[:1].upper() + text[1:]


def when(condition: object, text: str) -> str:
    """Return the text if it applies, and else nothing."""
    return text if condition else ""
