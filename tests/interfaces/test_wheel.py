"""The installed product: what the wheel holds, and that it runs from any folder."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.commands import run_process, without_server

ROOT = Path(__file__).parents[2]
FOLDERS = {"src/crowdmatch": "", "flows": "flows/", "tasks": "tasks/", "sql": "sql/"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / folder, source / folder, ignore=ignored)
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    return next((source / "dist").glob("*.whl"))


def test_the_wheel_holds_every_source_file_under_one_name(wheel):
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert held == {
        f"crowdmatch/{prefix}{file.relative_to(ROOT / folder)}"
        for folder, prefix in FOLDERS.items()
        for file in (ROOT / folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }


def test_the_demo_runs_from_the_wheel_with_no_server_and_no_chatter(wheel, tmp_path):
    site, folder = tmp_path / "site", tmp_path / "any folder"
    zipfile.ZipFile(wheel).extractall(site)
    folder.mkdir()
    done = run_process("demo", cwd=folder, env=without_server() | {"PYTHONPATH": str(site)}).ok()
    report = done.out.splitlines()[-1].removeprefix("Report").strip()
    assert (folder / report).read_text().lower().startswith("<!doctype html>")
    assert all(line.endswith(" s") for line in done.err.splitlines())
    assert list(site.rglob("*.nbi")), "the wheel's own kernels should have been compiled"
