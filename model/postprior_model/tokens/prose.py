"""Words as tokens: in a subject or a body with their runs, and elsewhere alone."""

import numpy as np

from postprior_model.kernels import inlined_step, step
from postprior_model.tokens.alphabet import Text
from postprior_model.tokens.bag import (
    AS_WRITTEN,
    CLOSING,
    DIGIT_SHAPE,
    ENCODED,
    LONG_WORD,
    OPENING,
    UNREAD,
    Bag,
    add,
    add_quickly,
)
from postprior_model.tokens.fields import Field
from postprior_model.tokens.hashing import hash_of, join
from postprior_model.tokens.words import BLOB, CODE, NOTHING, OVERLONG, SIGN, next_word_quickly

Grams = tuple[int, int, bool]
"""The fewest and the most words in a token, and whether every occurrence counts."""

_STRUCTURE = int(Field.STRUCTURE)
# No word holds a space, so none has this hash.
_EDGE = hash_of(" ")
_LONG_WORD = hash_of("limit:word-length")
_ENCODED = hash_of("blob:base64")
_UNREAD = hash_of("limit:words")


@step
def add_prose(
    bag: Bag,
    text: Text,
    at: int,
    stop: int,
    field: int,
    run_field: int,
    grams: Grams,
    is_tail: bool,
) -> int:
    """Add words to `field` and runs of them to `run_field`, until the words fill their quota.

    The start and the end of the text count as words within a run: how a message opens and how it
    closes say more than the same words elsewhere.

    Returns the start of the first word that found no room for itself or its runs, or else `stop`.
    In a tail, reading ends at that word.
    """
    fewest, most, every = grams
    if fewest == 1 and most == 2 and not every:
        # With the defaults as constants, the compiler makes a leaner loop for them.
        return _add_prose(bag, text, at, stop, field, run_field, (1, 2, False), is_tail)
    return _add_prose(bag, text, at, stop, field, run_field, grams, is_tail)


@inlined_step
def _add_prose(
    bag: Bag,
    text: Text,
    at: int,
    stop: int,
    field: int,
    run_field: int,
    grams: Grams,
    is_tail: bool,
) -> int:
    fewest, most, every = grams
    # The last four words and where they start, newest first.
    recent, starts = (_EDGE, _EDGE, _EDGE, _EDGE), (at, at, at, at)
    previous, read, previous_end = _EDGE, 0, at
    full_at = stop
    while True:
        what, start, at, shape, written = next_word_quickly(text, at, stop)
        if what == OVERLONG:
            add(bag, _STRUCTURE, _LONG_WORD, LONG_WORD, start, start)
            continue
        if what == BLOB:
            add(bag, _STRUCTURE, _ENCODED, ENCODED, start, start)
            continue
        if what == NOTHING:
            if not read:
                return full_at
            shape, at = _EDGE, previous_end
        elif written == previous and not every:
            # Not even the pair of a word with itself: repeating it must change nothing.
            starts, previous_end = (start, starts[1], starts[2], starts[3]), at
            continue
        elif fewest == 1:
            if not add_quickly(bag, field, shape, DIGIT_SHAPE, start, at):
                break
            if what == CODE and written != shape:
                add(bag, field, written, AS_WRITTEN, start, at)

        run, fits = shape, True
        for back in range(min(most - 1, read + 1)):
            run = join(run, recent[back])
            if back + 2 >= fewest:
                style = CLOSING if what == NOTHING else OPENING if back == read else DIGIT_SHAPE
                fits &= add_quickly(bag, run_field, run, style, starts[back], at)
        if what == NOTHING:
            return full_at
        if not fits:
            full_at = min(full_at, start)
            if fewest > 1 or is_tail:
                break
        recent = (shape, recent[0], recent[1], recent[2])
        starts = (start, starts[0] if read else start, starts[1], starts[2])
        previous, read, previous_end = written, read + 1, at
    add(bag, _STRUCTURE, _UNREAD, UNREAD, stop, stop)
    return min(full_at, start)


@step
def add_words(
    bag: Bag, text: Text, at: int, stop: int, field: int, place: np.uint64, most: int
) -> None:
    """Add the first `most` words of a header, a file name or a path, as seen in that `place`.

    Every digit reads as 9, so no date or serial number becomes a token.
    """
    while most and at < stop:
        what, start, at, shape, _ = next_word_quickly(text, at, stop)
        if NOTHING < what < SIGN:
            add(bag, field, join(place, shape), DIGIT_SHAPE, start, at)
            most -= 1
