"""A first start shares the compiling with a second process, and a later one starts none."""

import os
import subprocess
import sys

PROGRAM = """
import sys
from postprior.runtime import kernels as warming
from postprior_model.mail.html.render import _render

started = []
sys.addaudithook(lambda name, call: name == "subprocess.Popen" and started.append(call[1]))
warming._cores = lambda: 2
warming.warm_kernels()
print(sum(warming._COMPILE_READER in command for command in started), len(_render.stats.cache_hits))
"""


def test_only_a_first_start_has_a_helper_and_loads_its_work(tmp_path):
    def start():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment)
        helpers, loaded = map(int, output.split())
        return helpers, loaded

    assert start() == (1, 1)
    assert start() == (0, 1)
