"""`postprior backup`, `restore`, `merge` and `verify`.

On a store they go to it directly: a file of any size streams, and three of them must work where
no model can be loaded.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from postprior.archive.file import MAGIC, Backup
from postprior.cli.flags import Commands, check_flags, read_flags
from postprior.cli.output import report
from postprior.cli.target import absent_model, add_action, connect, uses_service
from postprior.errors import Conflict, Invalid
from postprior.report.numbers import spam_and_ham
from postprior.store import open_store
from postprior.store.options import StoreOptions
from postprior.store.protocol import Store


def add_parser(commands: Commands) -> None:
    backup = add_action(commands, "backup", "write the model to one file", _backup)
    restore = add_action(commands, "restore", "replace the model with a backup", _restore)
    restore.add_argument("--yes", "-y", action="store_true", help="overwrite without asking")
    merge = add_action(commands, "merge", "add another site's backup to the model", _merge)
    merge.add_argument("--source", metavar="NAME", help="names the merge in history, for undo")
    for parser in (backup, restore, merge):
        parser.add_argument("file", type=Path, metavar="FILE", help="the backup")
    verify = add_action(commands, "verify", "check the tables against the ledger", _verify)
    verify.add_argument("--repair", action="store_true", help="rewrite the tables that are wrong")


def _store(args: argparse.Namespace, *, creating: bool = False) -> closing[Store]:
    options = read_flags(args, StoreOptions)
    if not creating and (absence := absent_model(options)):
        raise Invalid(absence)
    return closing(open_store(options))


def _backup(args: argparse.Namespace) -> int:
    from postprior.archive.backup import back_up
    from postprior.replica.replica import Replica

    if str(args.file) == "-":
        raise Invalid("a backup needs a file's name: it is checked once it is written")
    path: Path = args.file.resolve()
    if not path.parent.is_dir():
        raise Invalid(f"there is no folder {path.parent}")
    if path.exists() and not (path.is_file() and _replaceable(path)):
        raise Invalid(f"{path} exists and is not a backup; choose another name")
    # Written beside it and renamed, so that the name never holds half a backup.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".postprior-") as folder:
        partial = Path(folder, path.name)
        partial.touch(mode=0o600)
        with partial.open("r+b") as file:
            if uses_service(args):
                with connect(args) as client:
                    client.download("/v1/backup", file)
            else:
                with _store(args) as store:
                    replica = Replica(store)
                    replica.load()
                    back_up(replica, file, time.time())
            head = Backup(file).head
            os.fsync(file.fileno())
        partial.replace(path)
    facts = head.model_dump(include={"version", "messages", "checksum"})
    line = f"Wrote {args.file}: {spam_and_ham(head.messages)}, checksum {head.checksum}"
    report(args, facts | {"bytes": path.stat().st_size}, [line])
    return 0


def _replaceable(path: Path) -> bool:
    """Only an older backup or an empty file is: a slip must not overwrite the store itself."""
    with path.open("rb") as file:
        return file.read(len(MAGIC)) in (b"", MAGIC)


def _restore(args: argparse.Namespace) -> int:
    from postprior.archive.restore import OCCUPIED, restore

    with args.file.open("rb") as file:
        backup = Backup(file)

        def attempt(overwrite: bool) -> Any:
            if uses_service(args):
                with connect(args) as client:
                    return client.upload("/v1/restore", file, {"overwrite": overwrite})
            with _store(args, creating=True) as store:
                return asdict(restore(store, backup, overwrite=overwrite))

        done = _asking_first(attempt, args.yes, OCCUPIED)
    line = f"Restored {spam_and_ham(done['messages'])}, checksum {done['checksum']}"
    report(args, done, [line])
    return 0


def _asking_first(attempt: Callable[[bool], Any], agreed: bool, occupied: str) -> Any:
    try:
        return attempt(agreed)
    except Conflict as error:
        if str(error) != occupied:
            raise
    if sys.stdin.isatty():
        print("The store already holds a model. Overwrite it? [y/N] ", end="", file=sys.stderr)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return attempt(True)
    raise Conflict("the store already holds a model, and it was left alone; --yes overwrites it")


def _merge(args: argparse.Namespace) -> int:
    from postprior.archive.merge import merge
    from postprior.doors.http.routes.archive import MergeQuery
    from postprior.filter import Filter
    from postprior.filter.upkeep import Upkeep

    # An undo can only select a source that the API would have taken.
    check_flags(MergeQuery, {"source": args.source})
    with args.file.open("rb") as file:
        backup = Backup(file)
        if uses_service(args):
            with connect(args) as client:
                done = client.upload("/v1/merge", file, {"source": args.source})
        else:
            is_new = absent_model(read_flags(args, StoreOptions))
            with _store(args, creating=True) as store:
                spam_filter = Filter(store)
                spam_filter.open(backup.record.options.model_dump() if is_new else None)
                done = asdict(merge(spam_filter, backup, source=args.source))
                Upkeep(spam_filter).tidy()
    line = (
        "{learned:,} learned, {relabelled:,} relabelled, {unchanged:,} unchanged, "
        "{overruled:,} overruled (source {source})"
    )
    report(args, done, [line.format_map(done)])
    return 0


def _verify(args: argparse.Namespace) -> int:
    from postprior.archive.verify import verify

    if uses_service(args):
        with connect(args) as client:
            found = client.call("POST", "/v1/verify", None, {"repair": args.repair})
    else:
        with _store(args) as store:
            found = asdict(verify(store, repair=args.repair))
    if found["repaired"]:
        finding = f"Repaired {found['wrong_shards']} shards from"
    elif found["ok"]:
        finding = "The tables agree with"
    else:
        finding = f"{found['wrong_shards']} shards (--repair rewrites them) disagree with"
    ledger = f"{spam_and_ham(found['messages'])}, checksum {found['ledger_checksum']}"
    report(args, found, [f"{finding} the ledger: {ledger}"])
    return 0 if found["ok"] else 1
