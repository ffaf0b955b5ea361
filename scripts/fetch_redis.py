"""Puts a Redis from conda-forge into .tools, for the tests. It needs no root."""

import asyncio
import tempfile
from pathlib import Path

import rattler

TOOLS = Path(__file__).resolve().parents[1] / ".tools"


async def main() -> None:
    print(f"There is no redis-server on the path; fetching one into {TOOLS}.")
    with tempfile.TemporaryDirectory() as cache:
        packages = await rattler.solve(
            ["conda-forge"],
            ["redis-server >=7"],
            gateway=rattler.Gateway(Path(cache, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            packages, TOOLS / "redis", cache_dir=Path(cache, "packages"), show_progress=False
        )
    (TOOLS / "bin").mkdir(exist_ok=True)
    (TOOLS / "bin/redis-server").symlink_to("../redis/bin/redis-server")


asyncio.run(main())
