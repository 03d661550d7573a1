"""Captions: our JSON layout, and Multi30K, COCO-CN and Conceptual 12M as they ship."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Raw, Struct

from mdetr.errors import UserError
from xmdetr.data.conceptual import read_conceptual
from xmdetr.data.records import Caption, picture_id, tidy_path, tidy_text
from xmdetr.files import parse_json, read_json, read_lines
from xmdetr.repeats import by_key

_MULTI30K_ROOTS = ("data/task1", "task1", ".")
_COCO_CN_FILES = (
    "imageid.human-written-caption.txt",
    "imageid.manually-translated-caption.txt",
    "coco-cn_ext.icap2020.txt",
)
_COCO_CN_LINE = re.compile(
    r'(?P<quote>"?)(?P<name>COCO_\w+|[\w.-]+(?=#))(?:#\w*)*(?P=quote)[\s,;]+'
    r'(?P<quoted>"?)(?P<caption>[^\t]+?)(?P=quoted)'
)


class _Pair(Struct):
    caption_new: str
    caption_en: str
    image: str


class _CocoImage(Struct):
    id: int | str
    file_name: str


class _CocoCaption(Struct):
    image_id: int | str
    caption: str


class _Coco(Struct):
    images: list[_CocoImage]
    annotations: list[_CocoCaption]


def read_captions(
    path: Path, lang: str, pictures: Path | None, split: str, english_files: Sequence[Path]
) -> list[Caption]:
    beside = path if path.is_dir() else path.parent
    multi30k = [path / root for root in _MULTI30K_ROOTS if (path / root / "image_splits").is_dir()]
    content = read_json(path, Raw) if path.suffix.lower() == ".json" else None
    is_pairs = content is not None and memoryview(content)[:1] == b"["
    if english_files and (is_pairs or multi30k):
        raise UserError(f"{path} has its own English captions. Drop --english_captions.")
    if content is not None and split != "train":
        raise UserError(f"{path} has no splits. Drop --caption_split.")
    if content is not None and is_pairs:
        captions = [
            _caption(
                (pictures or beside) / tidy_path(pair.image), pair.caption_new, pair.caption_en
            )
            for pair in parse_json(content, list[_Pair], str(path))
        ]
    elif ".tsv" in (suffix.lower() for suffix in path.suffixes):
        captions = read_conceptual(path, pictures or beside / "images")
    elif multi30k:
        captions = _read_multi30k(multi30k[0], lang, pictures or beside / "images", split)
    else:
        named = _coco_captions(path) if content is not None else _coco_cn_captions(path, split)
        captions = list(_with_english(named, pictures or beside / "images", english_files))
    for number, caption in enumerate(captions, 1):
        if "" in (caption.text, caption.english):
            raise UserError(f"{path}: caption {number} is empty. Fill it in or remove its entry.")
    if len({caption.picture for caption in captions}) < 2:
        raise UserError(f"{path} has captions for under two pictures. See docs/formats.md.")
    return captions


def _caption(picture: Path, text: str, english: str | None) -> Caption:
    return Caption(str(picture), tidy_text(text), english and tidy_text(english))


def _read_multi30k(root: Path, lang: str, pictures: Path, split: str) -> list[Caption]:
    def unpacked_or_not(language: str) -> Path:
        plain = root / "raw" / f"{split}.{language}"
        return plain if plain.exists() else plain.with_name(f"{plain.name}.gz")

    files = [root / "image_splits" / f"{split}.txt", unpacked_or_not(lang), unpacked_or_not("en")]
    if absent := [file for file in files if not file.exists()]:
        raise UserError(f"Multi30K has no {absent[0]}. Check --caption_split and --lang.")
    names, texts, english = columns = [[line for _, line in read_lines(file)] for file in files]
    if not len(names) == len(texts) == len(english):
        counts = ", ".join(f"{f} has {len(c)}" for f, c in zip(files, columns, strict=True))
        raise UserError(f"Multi30K's files must have the same number of lines, but {counts}.")
    return [
        _caption(pictures / name.partition("#")[0], text, original)
        for name, text, original in zip(*columns, strict=True)
    ]


def _coco_captions(path: Path) -> Iterator[tuple[str, str]]:
    """(picture name, caption) pairs of a COCO-style file."""
    coco = read_json(path, _Coco)
    listed = ((str(row.id).strip(), picture_id(tidy_path(row.file_name))) for row in coco.images)
    names = by_key(listed, path, "the image id")
    for number, row in enumerate(coco.annotations, 1):
        if (image_id := str(row.image_id).strip()) not in names:
            raise UserError(f"{path}: caption {number} is of an unlisted image. List it.")
        yield names[image_id], row.caption


def _coco_cn_captions(path: Path, split: str) -> Iterator[tuple[str, str]]:
    files = [path / name for name in _COCO_CN_FILES if (path / name).exists()]
    if path.is_dir() and not files:
        raise UserError(f"{path} holds neither Multi30K nor COCO-CN. See docs/formats.md.")
    listing = path / f"coco-cn_{split}.txt"
    wanted = {name for _, name in read_lines(listing)} if listing.exists() else None
    if wanted is None and split != "train":
        raise UserError(f"There is no {listing}. Drop --caption_split to use every caption.")
    for file in files or [path]:
        for number, line in read_lines(file):
            if line.startswith("#") or not line.strip(",;"):
                continue
            if not (found := _COCO_CN_LINE.fullmatch(line)):
                raise UserError(
                    f"{file}, line {number}: {line[:60]!r} is not a picture's name and one "
                    "caption. Write it as 'PICTURE#0<TAB>caption'."
                )
            name = picture_id(found["name"])
            if wanted is None or name in wanted:
                yield name, found["caption"]


def _with_english(
    named: Iterator[tuple[str, str]], pictures: Path, english_files: Sequence[Path]
) -> Iterator[Caption]:
    english = defaultdict(list)
    for file in english_files:
        for name, caption in _coco_captions(file):
            english[name].append(caption)
    for number, (name, text) in enumerate(named):
        if english_files and name not in english:
            raise UserError(f"No English caption is of {name}. Add its file to --english_captions.")
        # COCO_val2014_000000217153 is in val2014/, unless the user keeps one flat folder.
        nested = pictures / "".join(name.split("_")[1:2])
        picture = (nested if nested.is_dir() else pictures) / f"{name}.jpg"
        choices = english.get(name)
        yield _caption(picture, text, choices[number % len(choices)] if choices else None)
