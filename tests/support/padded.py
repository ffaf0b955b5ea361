"""Generated lessons, and a pitch hidden in good text that was not learned."""

import random
import string

from tests.support.samples import rows, text


def run_of(label, count, start):
    """`count` texts of 20 words in a row."""
    return " ".join(text(label, start + number, clarity=0.8) for number in range(count))


def good_text(words, seed=0):
    """Over a third of its words are unique, so 1,000 fill the body's quota. None is spam's."""
    generator = random.Random(seed)

    def unique():
        return "".join(generator.choices(string.ascii_lowercase, k=9))

    known = run_of("ham", words // 20, 5000 + 1000 * seed).split()
    return " ".join(
        word if place % 3 and not word.startswith("win") else unique()
        for place, word in enumerate(known)
    )


PITCH = run_of("spam", 3, 4000)


def padded(before, after=0, pitch=PITCH):
    return f"{good_text(before, 1)} {pitch} {good_text(after, 2)}"


LESSONS = rows(150, 150)
LONG_LESSONS = [
    {"label": "spam", "text": f"{good_text(2000, 5)} {run_of('spam', 3, 3000)}"},
    {"label": "spam", "text": f"{good_text(9000, 3)} {run_of('spam', 3, 3100)}"},
    {"label": "ham", "text": good_text(3000, 4)},
]
"""The second has a longer tail than a lesson keeps."""
