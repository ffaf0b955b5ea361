"""What a release stored must open in every later one, with the same checksum and scores.

Each folder here was written once, by `freeze.py`, and is never written again.
"""

import base64
import gzip
import json
from contextlib import closing
from pathlib import Path

import pytest

from postprior.archive.file import Backup
from postprior.archive.restore import restore
from postprior.archive.verify import verify
from postprior.filter import Filter
from postprior.store import open_store
from postprior.store.options import StoreOptions
from tests.released.freeze import answers, teach

FORMATS = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))


def from_sqlite(folder, tmp_path, _):
    (tmp_path / "store").write_bytes(gzip.decompress((folder / "store.sqlite.gz").read_bytes()))
    return StoreOptions(store=str(tmp_path / "store"))


def from_redis(folder, tmp_path, redis):
    commands = json.loads(gzip.decompress((folder / "redis.json.gz").read_bytes()))
    for command, name, *arguments in commands:
        key = f"{{{tmp_path.name}}}:{name}"
        redis.client.execute_command(command, key, *map(base64.b64decode, arguments))
    return StoreOptions(store=redis.url, redis_prefix=tmp_path.name)


def from_backup(folder, tmp_path, _):
    place = StoreOptions(store=str(tmp_path / "store"))
    with (folder / "model.backup").open("rb") as file, closing(open_store(place)) as store:
        restore(store, Backup(file), overwrite=False)
    return place


@pytest.mark.parametrize("unpack", [from_sqlite, from_redis, from_backup])
@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_released_store_opens_whole(folder, unpack, tmp_path, shared_redis):
    expected = json.loads((folder / "expected.json").read_text())
    with closing(open_store(unpack(folder, tmp_path, shared_redis))) as store:
        spam_filter = Filter(store, clock=lambda: expected["now"])
        spam_filter.open()

        found = answers(spam_filter)
        assert found.pop("log_odds") == pytest.approx(expected["log_odds"], rel=1e-9)
        assert found == {name: expected[name] for name in found}
        assert verify(store).ok
        traffic = spam_filter.prior.estimate().estimate.sample_size
        assert traffic == (0 if unpack is from_backup else len(expected["log_odds"]))

        # Ids are still known, so this is all retries; and the ledger can still be taken apart.
        teach(spam_filter)
        assert spam_filter.view.counts.checksum == expected["checksum"]
        spam_filter.teacher.undo("corrections")
        assert spam_filter.view.counts.checksum == expected["checksum_without_corrections"]


def test_the_first_format_is_here():
    assert FORMATS[0].name == "format-1"
