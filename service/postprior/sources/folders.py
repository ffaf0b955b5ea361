"""Which files of a folder are mail, and under which label."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from postprior.sources.item import Skip, SourceError
from postprior_model.message import LABELS, Label

# What mail servers, mail clients and desktops keep beside the mail.
_NOT_MAIL = re.compile(
    r"\..*|dovecot[.-].*|courier(imap|pop3).*|cyrus\..*|maildirfolder|maildirsize|subscriptions|cmds"
    r"|.*\.(msf|lock)|(msgfilterrules|popstate)\.dat|filterlog\.html|table_of_contents"
    r"|info\.plist|thumbs\.db|desktop\.ini|__macosx|(readme|license)(\.\w+)?",
    re.I | re.S,
)
_OTHER_LABEL = {
    "ham": re.compile(r"(inbox\.)?(spam|junk( ?e?-?mail)?|trash|deleted items)(\.\w+)?", re.I),
    "spam": re.compile(r"(ham|inbox|not[ _-]?spam)(\.mbox|\.sbd|\.gz)?", re.I),
}


@dataclass(frozen=True, slots=True)
class Found:
    """A file to read. In a Maildir it is one mail, whatever it looks like."""

    path: Path
    label: Label | None
    in_maildir: bool = False


def walk(folder: Path, given: Label | None, *, labelled: bool) -> Iterator[Found | Skip]:
    """The files beneath `folder`, by name. Sub-folders `spam` and `ham` give their labels."""
    try:
        entries = _entries(folder)
    except OSError as error:
        raise SourceError(f"{folder}: {error.strerror}") from error
    if given or not labelled:
        yield from _walk(folder, given, frozenset())
    elif any(entry.name.lower() in LABELS and entry.is_dir() for entry in entries):
        for entry in entries:
            label = next((label for label in LABELS if label == entry.name.lower()), None)
            if label and entry.is_dir():
                yield from _walk(entry, label, frozenset({folder.resolve()}))
            else:
                yield Skip(str(entry), "no label: outside the folders spam and ham")
    else:
        index = next((entry for entry in entries if entry.name == "index"), None)
        raise SourceError(
            f"{folder}: a folder with no sub-folders spam and ham, so its mail has no labels. "
            + (f"Give its index, {index}" if index else "Give it with --spam or --ham")
        )


def _walk(folder: Path, label: Label | None, above: frozenset[Path]) -> Iterator[Found | Skip]:
    real = folder.resolve()
    if real in above:
        return
    try:
        if (folder / "cur").is_dir() or ((folder / "new").is_dir() and (folder / "tmp").is_dir()):
            # `new` is listed first: a mail that a client moves to `cur` meanwhile is met there.
            for part in (folder / "new", folder / "cur"):
                if part.is_dir():
                    names = sorted(file.name for file in part.iterdir() if file.name[0] != ".")
                    yield from (Found(part / name, label, in_maildir=True) for name in names)
            return
        entries = _entries(folder)
    except OSError as error:
        yield Skip(str(folder), str(error.strerror))
        return
    for entry in entries:
        if label and not entry.name.endswith(".eml") and _OTHER_LABEL[label].fullmatch(entry.name):
            yield Skip(str(entry), f"by its name not {label}; give it by itself to read it")
        elif entry.is_dir():
            yield from _walk(entry, label, above | {real})
        elif entry.is_file():
            yield Found(entry, label)
        else:
            yield Skip(str(entry), "not a regular file")


def _entries(folder: Path) -> list[Path]:
    return sorted(
        entry
        for entry in folder.iterdir()
        if not _NOT_MAIL.fullmatch(entry.name)
        or (entry.suffix.lower() == ".eml" and not entry.name.startswith("."))
    )
