"""A report's words, checked for what no report may hold."""

import re
from html import unescape

from mne_cumulative import make_report

SLIPS = re.compile(
    r"\(s\)|\b1 (channel|trial|concept|participant|dimension|window|cluster|time)s\b"
    r"|\bnan\b|\bNone\b|\binf\b|\(['\"]|\[['\"\]]|np\.|[Nn]ot available|\.\.(?!/)"
    r"| [,.] |\d\.0 trials|-0 ms"
)


def read(html):
    html = re.sub(r"<(script|style).*?</\1>", "", html, flags=re.DOTALL)
    text = unescape(" ".join(re.sub(r"<[^>]*>", " ", html).split()))
    assert not (slip := SLIPS.search(text)), text[max(0, slip.start() - 60) :][:120]
    return text


def read_report(*args, **kwargs):
    return read("".join(make_report(*args, **kwargs).html))
