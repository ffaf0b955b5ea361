"""SPF, DKIM and DMARC results from `Authentication-Results` (RFC 8601)."""

import re
from collections.abc import Iterable

_PIECE = re.compile(r'\\.|[()";]|[^\\()";]+')
_RESULT = re.compile(
    r" *(spf|dkim|dmarc) *(?:/ *\d+ *)?= *"
    r"(pass|fail|softfail|hardfail|neutral|none|policy|temperror|permerror)\b"
)
_SIGNER = re.compile(r" *dkim *= *pass\b.*? header\.(?:d=|i=[^ @]*@)([\w.-]+)(?: |$)")


def read_signals(headers: Iterable[str], authserv_id: str) -> dict[str, str]:
    """The outcome of each method, as the host `authserv_id` recorded it."""
    return _signals(_results(headers, authserv_id))


def read_signers(headers: Iterable[str], authserv_id: str) -> list[str]:
    """The domains whose DKIM signature the host `authserv_id` found good."""
    return [found[1] for found in map(_SIGNER.match, _results(headers, authserv_id)) if found]


def _results(headers: Iterable[str], authserv_id: str) -> list[str]:
    """Those in the host's topmost header. A sender can write one too, but only below that."""
    for header in headers:
        host, *results = _statements(header.lower().replace("\t", " "))
        if host.split()[:1] == [authserv_id.lower()]:
            return results
    return []


def _signals(results: list[str]) -> dict[str, str]:
    signals: dict[str, str] = {}
    for result in filter(None, map(_RESULT.match, results)):
        method, outcome = result.groups()
        # One good signature is enough. SPF of the greeting yields to SPF of the sender.
        is_better = outcome == "pass" if method == "dkim" else "smtp.mailfrom" in result.string
        if method not in signals or is_better:
            signals[method] = outcome
    return signals


def _statements(value: str) -> list[str]:
    """Split at semicolons, but not within comments and quotes, whose text a sender may choose."""
    statements = [""]
    comments, in_quotes = 0, False
    for piece in _PIECE.findall(value):
        if piece == '"' and not comments:
            in_quotes = not in_quotes
        elif in_quotes:
            statements[-1] += piece
        elif piece in "()":
            comments = comments + 1 if piece == "(" else max(0, comments - 1)
            statements[-1] += " "
        elif piece == ";" and not comments:
            statements.append("")
        elif not comments:
            statements[-1] += piece
    return statements
