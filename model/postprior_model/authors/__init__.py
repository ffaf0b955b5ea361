"""Who a mail says it is from, and whether two mails really come from the same place."""

from postprior_model.authors.author import Author, address_in, author_of, mailbox_of
from postprior_model.authors.route import MAX_HOPS, Hop, comes_from, follows, telling_hops

__all__ = [
    "MAX_HOPS",
    "Author",
    "Hop",
    "address_in",
    "author_of",
    "comes_from",
    "follows",
    "mailbox_of",
    "telling_hops",
]
