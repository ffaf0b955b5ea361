"""That importing a host's mailboxes takes flat memory, and that a second run learns nothing.

    python -m load_tests.mailbox_import [--mailboxes 2000] [--mails 100]

It generates a Maildir++ tree in a temporary folder, about 1.5 GB at full size. `postprior train
--mailboxes` sends a tenth of it to a service, and then all of it twice. The memory is the
command's own: the service's grows with the model. The exit status is 1 if a target is missed.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from load_tests.harness import generated
from load_tests.harness.markdown import Target, figure, hardware, judge, table
from tests.support.processes import Server, environment

DOMAINS = 10
# The command reports on itself: the peak that `wait4` gives would include this process's memory.
MEASURED_COMMAND = """
import sys, time
from postprior.cli.main import main
status = main()
print(open("/proc/self/status").read(), "CPU:", time.process_time(), file=sys.stderr)
sys.exit(status)
"""


def write_tree(root: Path, mailboxes: int, mails: int) -> None:
    """Spam goes in Junk. Ham goes in the inbox, read, or in a folder of the user's."""
    for user in range(mailboxes):
        maildir = root / f"domain{user % DOMAINS}.example/user{user}/Maildir"
        for folder in ("", ".Junk", ".Archive"):
            for part in ("cur", "new", "tmp"):
                (maildir / folder / part).mkdir(parents=True)
        for number, item in enumerate(generated.mails(mails, seed=user)):
            folder = ".Junk" if item.label == "spam" else ".Archive" * (number % 2)
            (maildir / folder / f"cur/{1_767_600_000 + number}.M{user}:2,S").write_bytes(item.raw)


def train(root: Path, url: str) -> dict:
    """The command's report, with its peak memory and its CPU time."""
    command = [sys.executable, "-c", MEASURED_COMMAND, "train", "--mailboxes", root, "--json"]
    done = subprocess.run(
        [*command, "--url", url], capture_output=True, text=True, env=environment()
    )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout) | {
        "megabytes": int(re.search(r"VmHWM:\s*(\d+)", done.stderr)[1]) * 1024 / 1e6,
        "cpu_seconds": float(re.search(r"CPU: (\S+)", done.stderr)[1]),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mailboxes", type=int, default=2000, help="at least 10")
    parser.add_argument("--mails", type=int, default=100, help="in each mailbox")
    args = parser.parse_args()
    print(hardware())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        root = folder / "mail"
        write_tree(root, args.mailboxes, args.mails)
        # Mail that was unlearned for a bound would be new to the second run.
        with Server(folder, folder / "model.sqlite", "--max-messages", 0) as server:
            runs = {
                "A tenth": train(root / "domain0.example", server.url),
                "All": train(root, server.url),
                "All, again": train(root, server.url),
            }
            server.stop()  # A killed service's writer might still use the folder as it is removed.
    table(
        f"{args.mailboxes:,} mailboxes of {args.mails:,} mails",
        ("Import", "Learned", "Unchanged", "Peak memory, MB", "CPU, s"),
        (
            [
                title,
                *(f"{run[key]:,}" for key in ("learned", "unchanged")),
                *(figure(run[key]) for key in ("megabytes", "cpu_seconds")),
            ]
            for title, run in runs.items()
        ),
    )
    tenth, whole, again = runs.values()
    missing = args.mailboxes * args.mails - sum(whole["messages"].values())
    growth = max(whole["megabytes"], again["megabytes"]) / tenth["megabytes"]
    changed = again["learned"] + again["relabelled"] + (again["checksum"] != whole["checksum"])
    return judge(
        [
            Target("Peak memory for ten times the mail, as a ratio", growth, at_most=1.2),
            Target("Mails missing from the model", abs(missing), at_most=0),
            Target("Changes made by the second run", changed, at_most=0),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
