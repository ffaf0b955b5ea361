import pytest

from postprior_model.other_filters import OtherVerdict, read_other_verdict

RESULT = "X-Spamd-Result: default: {} [7.20 / 15.00];\n\tBAYES_SPAM(5.10)[99%]\n"
STATUS = "X-Spam-Status: {}, score={} required=5.0 tests=BAYES_00\n\tversion=4.0.1\n"
OURS = "X-Spam-Flag: YES\nX-Spam-Status: Yes, score=9.1 required=5.0 tests=POSTPRIOR_SPAM\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ("", None),
        ("X-Spam-Level: **\nX-Spam-Flag: maybe\nX-Spam:\n", None),
        (STATUS.format("No", -1.9), ("SpamAssassin", False, -1.9)),
        ("x-spam-flag: YES\n" + STATUS.format("Yes", 12), ("SpamAssassin", True, 12)),
        ("X-Spam-Status:\n Yes, hits=6.5\n", ("SpamAssassin", True, 6.5)),
        ("X-Spam: Yes\n", ("rspamd", True, None)),
        (RESULT.format("True"), ("rspamd", True, 7.2)),
        (RESULT.format("False"), ("rspamd", False, 7.2)),
        # rspamd writes False for all that it does not reject.
        (RESULT.format("False") + "X-Spam: Yes\n", ("rspamd", True, 7.2)),
        (RESULT.format("False") + "X-Spam-Flag: YES\n", ("rspamd", True, 7.2)),
        (RESULT.format("False") + "X-Rspamd-Action: add header\n", ("rspamd", True, 7.2)),
        ("X-Rspamd-Action: greylist\n", ("rspamd", False, None)),
        ("X-Rspamd-Server: mx\nX-Spam-Status: No, score=0.4\n", ("rspamd", False, 0.4)),
        # An earlier host's verdict stands lower.
        (STATUS.format("Yes", 8) + STATUS.format("No", 0), ("SpamAssassin", True, 8)),
        (STATUS.format("No", 1) + RESULT.format("True"), ("SpamAssassin", False, 1)),
        (OURS, None),
        (OURS + "X-Rspamd-Action: no action\n", ("rspamd", False, None)),
    ],
)
def test_the_verdict_comes_from_the_headers_alone(headers, expected, line_end):
    raw = f"{headers}Subject: a\n\nX-Spam-Flag: YES\n".replace("\n", line_end).encode()
    assert read_other_verdict(raw) == (expected and OtherVerdict(*expected))
