"""Any text file as UTF-8 with plain line ends, a piece at a time."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse, islice

from crowdmatch.readers.source import Source

PIECE_BYTES = 2 * 2**20
MAX_ROW_BYTES = 16 * 2**20
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
WINDOWS_CODE_PAGES = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "gb18030", "cp949", "big5hkscs"),
)
WORD = re.compile(rb"[@-~\x80-\xff]{2,}")
SAMPLE_LINES = 1_000
DAMAGED = "\N{REPLACEMENT CHARACTER}"


def read_text(stream: io.BufferedIOBase, source: Source) -> Iterator[bytes]:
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
    """Leading ASCII needs no decoding."""
    for piece in pieces:
        if piece.isascii() and b"\0" not in piece:
            yield piece
            continue
        for text in codecs.iterdecode(chain([piece], pieces), _encoding(piece, source), "replace"):
            if DAMAGED in text:
                source.note("some characters are damaged; if many are, use the setting 'encoding'")
            # Files that were joined end to end have byte-order marks in the middle.
            yield text.replace("\N{BYTE ORDER MARK}", "").encode(errors="replace")


def _encoding(piece: bytes, source: Source) -> str:
    import chardet

    given, words = source.settings.encoding, _words(piece)
    code_pages = WINDOWS_CODE_PAGES if given == "auto" else ()
    found = chardet.detect(
        words,
        include_encodings=(*UNICODE, *code_pages),
        no_match_encoding=None,
        empty_input_encoding=code_pages[0] if code_pages else None,
    )
    encoding = (found["encoding"] or given).lower()
    if encoding in ("ascii", "auto"):
        return "utf-8"
    if code_pages and not encoding.startswith("utf"):
        as_utf8 = words.decode(errors="replace")
        if 2 * as_utf8.count(DAMAGED) < len(words) - len(as_utf8):
            raise source.error("only part of it is UTF-8; set 'encoding' (--encoding), as to utf-8")
        source.note(f"the text looks like {encoding}; the setting 'encoding' overrides that")
    return encoding


def _words(piece: bytes) -> bytes:
    """Those that are not ASCII, which ids and times would drown. UTF-16 cannot be cut by bytes."""
    if b"\0" in piece:
        return piece
    lines = islice(filterfalse(bytes.isascii, piece.splitlines()), SAMPLE_LINES)
    words = dict.fromkeys(WORD.findall(b" ".join(lines)))
    return b" ".join(word for word in words if not word.isascii())
