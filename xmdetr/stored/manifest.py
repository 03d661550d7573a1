"""pack.json, and the identity of whatever model lies at a path."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from mdetr.config import MdetrConfig
from xmdetr.files import check_format_version, parse_json, read_json
from xmdetr.stored import identity, places
from xmdetr.stored.history import Stage

FORMAT_VERSION = 2
MANIFEST = "pack.json"
_SAMPLED_BYTES = 16 << 20


@dataclass(frozen=True)
class Base:
    """The stored model whose frozen weights another one uses."""

    source: str  # a path, a URL or a hub name
    hash: str
    ema: bool = True
    is_english: bool = True  # False for a published xMDETR file


@dataclass(frozen=True)
class Bridge:
    """The multilingual encoder whose frozen lower layers a model uses."""

    source: str  # a hub name or a folder
    hash: str


@dataclass(frozen=True)
class Restating:
    """A restater. Its frozen encoder is where the manifest's tokenizer is."""

    encoder_hash: str
    languages: list[str]
    sizes: dict[str, int]


class Manifest(msgspec.Struct, kw_only=True, omit_defaults=True):
    format_version: int
    lang: str | None
    tokenizer: str
    weights_hash: str
    pretrained_text_encoder: str | None
    history: list[Stage]
    architecture: MdetrConfig | None = None  # only in an English pack
    base: Base | None = None  # only in a language pack, like the next one
    reduction_factor: int | None = None
    bridge: Bridge | None = None  # only in a bridge pack
    knows_boxes: bool = True
    baseline: dict[str, Any] | None = None  # only in a baseline's pack
    restating: Restating | None = None  # only in a restate pack

    @property
    def id(self) -> str:
        return identity.of_value(self.weights_hash, self.base and self.base.hash, self.history)


def read_manifest(folder: Path) -> Manifest:
    """With the places that its models have now."""
    content = read_json(folder / MANIFEST, dict[str, Any])
    check_format_version(content.get("format_version"), FORMAT_VERSION, folder / MANIFEST)
    relative = content.get("base_relative_to_pack")  # of version 1
    if relative and (folder / relative).exists():
        content["base"]["source"] = str((folder / relative).resolve())
    found = msgspec.json.encode(places.revealed(content, folder))
    return parse_json(found, Manifest, str(folder / MANIFEST))


def manifest_at(path: Path) -> Manifest | None:
    """Of a pack or a run folder."""
    folders = (folder for folder in (path, path / "pack") if (folder / MANIFEST).is_file())
    return next(map(read_manifest, folders), None)


def source_id(path: Path) -> str | None:
    """Of a pack, a run, a saved model or a file. None if there is nothing."""
    if manifest := manifest_at(path):
        return manifest.id
    if not path.exists():
        return None
    weights = (*path.glob("*.safetensors"), *path.glob("*.bin"))
    files = [path] if path.is_file() else sorted(weights)
    return identity.of_value([identity.of_large_file(file, _SAMPLED_BYTES) for file in files])
