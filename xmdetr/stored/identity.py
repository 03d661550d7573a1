"""Identity by content, which runs, packs, results and the report share. A path is never part."""

import os
from dataclasses import dataclass
from pathlib import Path

import msgspec
import xxhash

_BLOCK_BYTES = 16 << 10


@dataclass(frozen=True)
class Input:
    """Something that a run learns from."""

    id: str
    name: str = ""  # for people, and without folders
    former: str | None = None  # its id in format version 1, where that differs
    is_streamed: bool = False  # read bit by bit, so its unread parts may still change


def of_value(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(parts, enc_hook=str))


def of_files(*paths: Path) -> str:
    digest = xxhash.xxh3_128()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 22):
                digest.update(block)
    return digest.hexdigest()


def of_large_file(path: Path | str, most_bytes: int) -> str:
    """Beyond `most_bytes`: its size, and evenly spaced blocks that include both ends."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (called for each picture)
        size, count = os.fstat(file.fileno()).st_size, max(2, most_bytes // _BLOCK_BYTES)
        starts = range(0, size, _BLOCK_BYTES)
        spread = ((size - _BLOCK_BYTES) * number // (count - 1) for number in range(count))
        digest = xxhash.xxh3_128(str(size).encode())
        for start in starts if len(starts) <= count else spread:
            digest.update(os.pread(file.fileno(), _BLOCK_BYTES, start))
    return digest.hexdigest()


def short(identity: str) -> str:
    return identity[:6]


def names_of(*paths: Path | str) -> str:
    """Without folders, and without what follows a URL's path, which may be a secret."""
    return " ".join(Path(str(path).partition("?")[0]).name for path in paths)
