"""What `evaluate` and `tune` share: their flags, and labelled messages read into memory."""

import argparse
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tqdm import tqdm

from postprior.cli.flags import add_flags, at_least, read_flags, share
from postprior.cli.output import tell_of
from postprior.cli.source_flags import add_source_flags, read_sources
from postprior.service.options import ReadingOptions
from postprior.sources import Skip
from postprior_model.settings import Settings
from postprior_model.tokens.options import TokenizerOptions

if TYPE_CHECKING:
    from postprior.report.evaluation import Excerpt
    from postprior_model.evaluation import Example


@dataclass(slots=True)
class LabelledRows:
    rows: list["Example"] = field(default_factory=list)
    excerpts: list["Excerpt"] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)


def add_shared_flags(parser: argparse.ArgumentParser) -> None:
    """Add the sources, the model's settings, and the flags that both commands take."""
    parser.add_argument(
        "--prior",
        type=share,
        metavar="SHARE",
        help="the share of spam that verdicts assume, such as 0.02 or 2%% [the share learned]",
    )
    parser.add_argument(
        "--seed", type=at_least(0), default=0, metavar="N", help="for folds and resampling [0]"
    )
    parser.add_argument("--json", action="store_true", help="report as JSON")
    add_source_flags(parser, labelled=True)
    add_flags(parser, ReadingOptions, "reading mail")
    add_flags(parser, Settings, "settings")
    add_flags(parser, TokenizerOptions, "tokens")


def read_rows(
    args: argparse.Namespace, options: TokenizerOptions, *, excerpts: bool = False
) -> LabelledRows:
    """Tokenise every message once, and name each skipped row on standard error."""
    from postprior.report.evaluation import Excerpt
    from postprior.runtime.kernels import warm_kernels
    from postprior_model.evaluation import Example
    from postprior_model.tokens import Tokenizer

    items, reading = read_sources(args, labelled=True), read_flags(args, ReadingOptions)
    warm_kernels()
    tokenizer, read = Tokenizer(options), LabelledRows()
    for item in tqdm(items, "Reading", unit=" messages", leave=False, disable=None):
        if isinstance(item, Skip):
            tell_of(item)
            read.skipped.append(item)
            continue
        assert item.label is not None
        message = item.message(authserv_id=reading.authserv_id)
        read.rows.append(Example(message.identity, tokenizer.tokenize(message), item.label))
        if excerpts:
            read.excerpts.append(Excerpt.of(item.place, message))
    if not read.rows:
        raise ValueError("the sources hold no labelled message")
    return read
