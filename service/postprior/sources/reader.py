"""From paths to items: tells each file's format from what it holds, and streams it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from postprior.sources.folders import walk
from postprior.sources.item import Item, Skip, SourceError
from postprior.sources.json_lines import is_json, opens_with_object, read_json_lines
from postprior.sources.mailbox import is_mail, is_mbox, read_mbox, read_one
from postprior.sources.options import Format, SourceOptions
from postprior.sources.stream import STDIN, Stream, open_stream
from postprior.sources.table import is_table, read_table
from postprior.sources.trec import is_index, read_index
from postprior_model.message import Label

_log = logging.getLogger(__name__)

_BY_SUFFIX: dict[str, Format] = {
    ".csv": "table",
    ".tsv": "table",
    ".tab": "table",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
}
# Offset, signature, and what to do about it.
_CONTAINERS = (
    (0, b"PK\x03\x04", "a zip archive or a spreadsheet; unpack it, or save it as CSV"),
    (0, b"\xd0\xcf\x11\xe0", "an Excel or Outlook file; save it as CSV or as .eml"),
    (0, b"!BDN", "an Outlook PST file; convert it to mbox, for example with readpst"),
    (4, b"1AY&SY", "bzip2 data; unpack it first"),
    (0, b"\xfd7zXZ\x00", "xz data; unpack it first"),
    (0, b"\x28\xb5\x2f\xfd", "zstd data; unpack it first"),
    (257, b"ustar\x00", "a tar archive; unpack it first"),
    (257, b"ustar  \x00", "a tar archive; unpack it first"),
    (0, b"PAR1\x15", "a Parquet file; save it as CSV or JSON Lines"),
)


@dataclass(frozen=True, slots=True)
class Source:
    """A file, a folder or `-`, and the label of all its messages if the user gave one."""

    path: str
    label: Label | None = None


def read_all(
    sources: Sequence[Source], options: SourceOptions | None = None, *, labelled: bool
) -> Iterator[Item | Skip]:
    """Stream the sources in order. If `labelled`, every item has a label.

    A missing path raises `SourceError` at once; an unreadable or ambiguous one, when reached.
    """
    if sum(source.path == STDIN for source in sources) > 1:
        raise SourceError("standard input (-) can be read only once")
    for source in sources:
        if source.path != STDIN and not (source.path and Path(source.path).exists()):
            raise SourceError(f"{source.path}: no such file or folder")
    chosen = options or SourceOptions()
    return (item for source in sources for item in _read_source(source, chosen, labelled))


def _read_source(source: Source, options: SourceOptions, labelled: bool) -> Iterator[Item | Skip]:
    if source.path == STDIN or not Path(source.path).is_dir():
        with open_stream(source.path) as stream:
            yield from _read_file(stream, source.label, options, labelled)
        return
    found = None
    for found in walk(Path(source.path), source.label, labelled=labelled):
        if isinstance(found, Skip):
            yield found
            continue
        name = str(found.path) if str(found.path) != STDIN else "./-"
        try:
            with open_stream(name) as stream:
                if found.in_maildir:
                    _refuse_containers(stream)
                    yield read_one(stream, found.label)
                else:
                    yield from _read_file(stream, found.label, options, labelled)
        except SourceError as error:
            # One bad file among thousands must not end the import.
            yield Skip(name, str(error).removeprefix(f"{name}: "))
    if found is None:
        # No skip: a nightly import must not fail because Junk is empty.
        _log.warning("%s: no mail here; give a hidden folder such as .Junk by itself", source.path)


def _read_file(
    stream: Stream, given: Label | None, options: SourceOptions, labelled: bool
) -> Iterator[Item | Skip]:
    if not stream.head.removeprefix(b"\xef\xbb\xbf").strip():
        yield Skip(stream.name, "empty")
        return
    needs_label = labelled and given is None
    match options.format or _find_format(stream, options, needs_label):
        case "table":
            yield from read_table(stream, given, options, labelled=labelled)
        case "jsonl":
            yield from read_json_lines(stream, given, options, labelled=labelled)
        case "trec":
            yield from read_index(stream, given, options)
        case _ if needs_label:
            raise SourceError(
                f"{stream.name}: mail has no labels. Give it, or its folder, with --spam or --ham,"
                " which take one path each"
            )
        case "mbox":
            yield from read_mbox(stream, given)
        case "mail":
            yield read_one(stream, given)


def _find_format(stream: Stream, options: SourceOptions, needs_label: bool) -> Format:
    _refuse_containers(stream)
    if stream.suffix in _BY_SUFFIX:
        return _table_or_json(stream, options)
    if stream.suffix == ".eml":
        return "mail"
    if is_mbox(stream.head):
        return "mbox"
    if is_mail(stream.head):
        return "mail"
    lines = stream.head_lines(options.encoding or stream.encoding())
    if lines and "\0" in lines[0]:
        raise SourceError(f"{stream.name}: binary data; if it is text, name its --encoding")
    if is_json(lines):
        return "jsonl"
    if is_index(stream, lines):
        return "trec"
    is_told = options.text_column or options.separator
    return "table" if needs_label or is_told or is_table(lines, options) else "mail"


def _table_or_json(stream: Stream, options: SourceOptions) -> Format:
    """The name says that the file holds rows. Their form is taken from it only in doubt."""
    lines = stream.head_lines(options.encoding or stream.encoding())
    if is_json(lines):
        return "table" if is_table(lines, options) and not opens_with_object(lines) else "jsonl"
    has_objects = any(line.lstrip().startswith(("{", "[")) for line in lines)
    return "table" if not has_objects and is_table(lines, options) else _BY_SUFFIX[stream.suffix]


def _refuse_containers(stream: Stream) -> None:
    for offset, signature, advice in _CONTAINERS:
        if stream.head.startswith(signature, offset) and not is_mail(stream.head):
            raise SourceError(f"{stream.name}: {advice}")
