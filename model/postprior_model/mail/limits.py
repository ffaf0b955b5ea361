"""How much of a message is read. What lies past a limit is skipped, and noted as `limit:*`.

`MAX_FIELD_BYTES` and `MAX_SUBJECT_CHARS` decide a message's identity, and so may never change.
Nor may the limits on parts, which decide the charset of a raw subject.
"""

from collections.abc import Sequence

MAX_DEPTH = 32
MAX_PARTS = 256
MAX_SPLIT_BYTES = 256 << 20  # a byte counts once for each container around it
MAX_FIELD_BYTES = 4096
MAX_REPEATS = 3  # of one header
MAX_HOPS = 32  # of Received and of Authentication-Results
MAX_SUBJECT_CHARS = 1000
MAX_SOURCE_BYTES = 4 << 20  # of all text parts, markup and padding included
MAX_TEXT_CHARS = 512 << 10
MAX_LINKS = 1000
MAX_LINK_BYTES = 2048
MAX_DISGUISED_LINKS = 64  # that are searched for targets, in the links or in one plain text
MAX_SEARCHED_TEXTS = 4  # of the plain texts, for disguised links
MAX_TARGETS = 8  # within one link
MAX_DIRECTION_RUNS = 1 << 15  # of letters and controls, in lines whose order is changed
MAX_UNPACKING_STEPS = 300_000
MAX_ALT_BYTES = 256
MAX_OPEN_ELEMENTS = 4096
MAX_SELECTORS = 4096
MAX_CHAIN_LINKS = 62  # of all hiding selectors that name ancestors; each is a bit of one number
MAX_CHAINS_APPLIED = 4  # to one element


def fair_share(sizes: Sequence[int], budget: int) -> int:
    """The largest cap on each size that keeps their sum within `budget`.

    Only the largest parts are cut, so no padded part can crowd out another.
    """
    for index, size in enumerate(sorted(sizes)):
        share = budget // (len(sizes) - index)
        if size > share:
            return share
        budget -= size
    return max(sizes, default=0)
