from functools import partial

import pytest

from crowdmatch.readers import blocks, decoding
from support.reading import read_content


@pytest.fixture
def read(tmp_path):
    return partial(read_content, tmp_path)


@pytest.fixture
def small_batches(monkeypatch):
    """Lets a file of a few kilobytes cross the borders that a large one does."""
    monkeypatch.setattr(decoding, "PIECE_BYTES", 256)
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 20)
