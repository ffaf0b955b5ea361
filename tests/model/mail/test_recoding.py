"""A text scores the same in any charset and transfer encoding, whichever were learned."""

import base64
import quopri

import pytest

from postprior_model import Classifier
from postprior_model.mail import read_mail

SPAM, HAM = "免费 发票 优惠 cheap offer", "明天 开会 讨论 project notes"
ENCODERS = {
    "8bit": bytes,
    "base64": base64.encodebytes,
    "quoted-printable": quopri.encodestring,
}


def mail(text, charset, encoding):
    subject = base64.b64encode(text[:5].encode(charset)).decode()
    head = (
        f"Subject: =?{charset}?b?{subject}?=\nContent-Type: text/plain; charset={charset}\n"
        f"Content-Transfer-Encoding: {encoding}\n\n"
    )
    return read_mail(head.encode() + ENCODERS[encoding](text.encode(charset)))


@pytest.mark.parametrize("text", [SPAM, HAM, "你好 unseen words"])
def test_log_odds_do_not_depend_on_how_a_text_was_encoded(text):
    classifier = Classifier()
    for number in range(10):
        classifier.learn(mail(f"{SPAM} {number}", "gb18030", "base64"), "spam")
        classifier.learn(mail(f"{HAM} {number}", "utf-8", "quoted-printable"), "ham")

    def log_odds(*arguments):
        return classifier.score(mail(*arguments)).log_odds

    forms = [(charset, name) for charset in ("utf-8", "gb18030", "gbk") for name in ENCODERS]
    forms.append(("utf-16le", "base64"))
    assert len({log_odds(text, *form) for form in forms}) == 1
    assert log_odds(SPAM, "utf-8", "8bit") > log_odds(HAM, "gb18030", "base64")
