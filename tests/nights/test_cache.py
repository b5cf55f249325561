"""The cache is cleared wherever it lies, and its keys cover all of our code."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from crowdmatch.flows.session import with_sound_cache
from crowdmatch.partitioning.cache import CHECKSUMS, Cache
from crowdmatch.store.home import Home

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("is_linked", [False, True])
@pytest.mark.parametrize("is_file", [False, True])
def test_damage_is_cleared(tmp_path, is_linked, is_file):
    """A cache may be a link to a larger disk."""
    home = Home(tmp_path / "home")
    home.cache.parent.mkdir(parents=True)
    if is_linked:
        (tmp_path / "disk").mkdir()
        home.cache.symlink_to(tmp_path / "disk")

    def work(_):
        entry = Cache(home.cache).entry("step")
        return (entry if entry.exists() else entry.save({"value": 7})).load("value")

    path = Cache(home.cache).entry("step").save({"value": 7}).path
    (path / CHECKSUMS).unlink()
    (home.cache / "photos").mkdir()
    if is_file:
        shutil.rmtree(path)
        path.touch()
    assert with_sound_cache(home, work) == 7
    assert home.cache.is_symlink() == is_linked
    assert (home.cache / "photos").exists()


def test_edited_sql_changes_the_keys_where_it_lies_outside_the_package(tmp_path):
    """As it does after `pip install -e`."""
    for folder in ("sql", "tasks"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    script = (
        f"import crowdmatch; crowdmatch.__path__.insert(0, {str(tmp_path)!r}); import pathlib; "
        "from crowdmatch.partitioning.cache import Cache; "
        "print(Cache(pathlib.Path()).entry('step'))"
    )
    before = subprocess.check_output([sys.executable, "-c", script])
    (tmp_path / "sql/marts/completions.sql").write_text("select 1")
    assert subprocess.check_output([sys.executable, "-c", script]) != before
