"""A program written against the first release keeps working: its surface is part of today's."""

import subprocess
import sys
from pathlib import Path

from tests.support.processes import POSTPRIOR, environment

HERE = Path(__file__).parent


def test_every_released_route_flag_variable_metric_and_export_is_still_there():
    command = [sys.executable, HERE / "surface.py", POSTPRIOR]
    today = subprocess.check_output(command, text=True, env=environment()).splitlines()
    released = (HERE / "surface.txt").read_text().splitlines()

    kinds = {line.split()[0] for line in released}
    assert kinds == {"route", "command", "variable", "metric", "library"}
    assert sorted(set(released) - set(today)) == []
