"""The arguments by which every command names its mail and training files."""

import argparse
import io
from collections.abc import Iterator
from dataclasses import fields
from functools import partial
from typing import get_args

from postprior.sources import Item, Skip, Source, SourceError, SourceOptions, read_all
from postprior.sources.options import Format, Quotes
from postprior_model.message import LABELS


def add_source_flags(
    parser: argparse.ArgumentParser, *, labelled: bool, default: str = "standard input"
) -> None:
    """Add the paths, `--spam` and `--ham` if `labelled`, and the flags that settle doubts.

    `default` names what the command takes in place of unlabelled paths.
    """
    if labelled:
        parser.add_argument(
            "sources",
            nargs="*",
            metavar="SOURCE",
            help="labelled messages: CSV, TSV, JSON Lines, a TREC index, or a folder that holds"
            " spam/ and ham/; - is standard input",
        )
        for label in LABELS:
            parser.add_argument(
                f"--{label}",
                dest="sources_by_label",
                action="append",
                type=partial(Source, label=label),
                metavar="PATH",
                help=f"a mail, mbox, Maildir or folder that is all {label}; repeatable",
            )
    else:
        parser.add_argument(
            "sources",
            nargs="*",
            metavar="PATH",
            help=f"a mail, mbox, Maildir, folder, table or JSON Lines [{default}]",
        )
    group = parser.add_argument_group("reading files (needed only where a file leaves doubt)")
    group.add_argument("--format", choices=get_args(Format), help="what the files are")
    group.add_argument("--encoding", type=_encoding, help="of tables, such as cp1252")
    group.add_argument("--separator", type=_separator, metavar="CHAR", help="a character, or tab")
    group.add_argument("--quotes", choices=get_args(Quotes), help='none: a " is plain text')
    for column in ("label", "text", "subject", "id"):
        group.add_argument(
            f"--{column}-column", metavar="COLUMN", help="its name, or its number from 1"
        )


def read_sources(args: argparse.Namespace, *, labelled: bool) -> Iterator[Item | Skip]:
    """Stream what the arguments name: the positional paths, then `--spam` and `--ham` as given.

    Raises `SourceError` before it returns if a path is missing.
    """
    sources = [*map(Source, args.sources), *(getattr(args, "sources_by_label", None) or ())]
    if not sources and labelled:
        raise SourceError("nothing to read: give a SOURCE, or --spam PATH and --ham PATH")
    options = SourceOptions(**{f.name: getattr(args, f.name) for f in fields(SourceOptions)})
    return read_all(sources or [Source("-")], options, labelled=labelled)


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"unknown encoding {name!r}") from None
    return name


def _separator(text: str) -> str:
    separator = "\t" if text.lower() in ("tab", "\\t") else text
    if len(separator) != 1 or separator in ' "\r\n':
        raise argparse.ArgumentTypeError("give one character other than a space or quote, or tab")
    return separator
