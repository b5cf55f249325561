"""Any text file as UTF-8 with plain line ends, a piece at a time."""

import codecs
from collections.abc import Iterable, Iterator
from io import BufferedIOBase

from crowdmatch.readers.source import Source

PIECE_BYTES = 4 * 2**20
MAX_ROW_BYTES = 16 * 2**20
# Offered every encoding, a detector picks an exotic one for a file with a few accents.
LIKELY_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "gb18030", "cp949", "big5hkscs"),
)
# A lone pound sign or accent fits several code pages, and this one is by far the commonest.
PRIOR = {"Windows-1252": 3}


def read_text(stream: BufferedIOBase, source: Source) -> Iterator[bytes]:
    """Pieces of the text, which may end anywhere."""
    held = b""
    for piece in _as_utf8(iter(lambda: stream.read(PIECE_BYTES), b""), source):
        text, held = held + piece, b""
        if text.endswith(b"\r"):
            text, held = text[:-1], b"\r"
        yield text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def whole_lines(pieces: Iterable[bytes], source: Source) -> Iterator[bytes]:
    """The same text in pieces that end with a line."""
    held = b""
    for piece in pieces:
        end = piece.rfind(b"\n") + 1
        if end:
            yield b"".join((held, memoryview(piece)[:end]))
        held = piece[end:] if end else held + piece
        if len(held) > MAX_ROW_BYTES:
            raise source.error(f"it has a line of over {MAX_ROW_BYTES // 2**20} MB")
    if held:
        yield held + b"\n"


def _as_utf8(pieces: Iterator[bytes], source: Source) -> Iterator[bytes]:
    """ASCII passes untouched, so the encoding is told from the first piece that has more."""
    decoder = None
    for piece in pieces:
        if decoder is None and piece.isascii() and b"\0" not in piece:
            yield piece
            continue
        decoder = decoder or codecs.getincrementaldecoder(_encoding(piece, source))("replace")
        text = decoder.decode(piece)
        if "\N{REPLACEMENT CHARACTER}" in text:
            source.note("some characters are damaged; if many are, use the setting 'encoding'")
        # Files that were joined end to end have byte-order marks in the middle.
        yield text.replace("\N{BYTE ORDER MARK}", "").encode(errors="replace")


def _encoding(piece: bytes, source: Source) -> str:
    if _is_mostly_utf8(piece):
        return "utf-8"
    is_utf16_or_32 = b"\0" in piece
    if source.settings.encoding != "auto" and not is_utf16_or_32:
        return source.settings.encoding

    import chardet

    if not is_utf16_or_32:
        piece = b"\n".join(line for line in piece.splitlines() if not line.isascii())
    guesses = chardet.detect_all(piece, ignore_threshold=True, include_encodings=LIKELY_ENCODINGS)
    best = max(guesses, key=lambda g: g["confidence"] * PRIOR.get(g["encoding"] or "", 1))
    encoding = (best["encoding"] or "cp1252").lower()
    if not encoding.startswith("utf"):
        source.note(f"the text looks like {encoding}; the setting 'encoding' overrides that")
    return encoding


def _is_mostly_utf8(piece: bytes) -> bool:
    """A few cut characters or stray NULs do not make a file something else."""
    text = piece.decode(errors="surrogateescape")
    damaged = len(piece) - len(text.encode(errors="ignore"))
    sound = len(piece) - len(text)
    return damaged <= sound and piece.count(b"\0") < len(piece) / 10
