import subprocess
import sys
import zipfile

from tests.support.processes import ROOT


def test_the_wheel_holds_every_file_of_both_packages(tmp_path):
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        tmp_path,
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {
        path.relative_to(root).as_posix()
        for root in (ROOT / "model", ROOT / "service")
        for path in root.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
