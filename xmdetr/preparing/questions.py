"""MDETR's annotations, xGQA's splits and MUSE's dictionaries."""

import gzip
import shutil
import tarfile
import zlib
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from mdetr.errors import UserError
from xmdetr.data import locations, sources
from xmdetr.data.answers import answer_file_name
from xmdetr.downloads import fetch, probe
from xmdetr.files import written_whole
from xmdetr.options import ENGLISH, PrepareOptions
from xmdetr.preparing.errand import Errand, address


def training_files(options: PrepareOptions) -> list[tuple[Path, list[Path]]]:
    return locations.gqa_training_files(options.gqa_ann_path, "balanced")


def annotations_errand(options: PrepareOptions, with_answers: bool) -> Errand | None:
    folder, url = options.gqa_ann_path, address(sources.ANNOTATIONS_URL, options)
    files = [file for file, _ in training_files(options)] if options.trains else []
    files += [folder / answer_file_name(split_heads=True)] if with_answers else []
    wanted = {file.name for file in files if not file.exists()}
    if not wanted:
        return None

    def run() -> None:
        archive = fetch(url, folder / ".mdetr_annotations.tar.gz")
        try:
            absent = _unpack(archive, wanted, folder)
        except (tarfile.TarError, zlib.error, EOFError, gzip.BadGzipFile) as error:
            archive.unlink(missing_ok=True)
            raise UserError(f"{url} is damaged ({error}). Try again.") from None
        if absent:
            raise UserError(f"{url} lacks {', '.join(sorted(absent))}. Put that in {folder}.")
        archive.unlink(missing_ok=True)

    return Errand(
        "MDETR's GQA annotations", probe(url).size, sources.LICENCES["MDETR"], folder, run
    )


def _unpack(archive: Path, wanted: set[str], folder: Path) -> set[str]:
    """Plain files by last name alone, kept only once gzip's checksum at the end has passed."""
    absent = set(wanted)
    with ExitStack() as kept, gzip.open(archive) as stream:
        with tarfile.open(fileobj=stream, mode="r|") as members:
            for member in members:
                name = PurePosixPath(member.name).name
                if member.isfile() and name in absent and (content := members.extractfile(member)):
                    with kept.enter_context(written_whole(folder / name)).open("wb") as file:
                        shutil.copyfileobj(content, file)
                    absent.remove(name)
        while stream.read(1 << 20):
            pass
    return absent


def xgqa_files(options: PrepareOptions) -> dict[Path, str]:
    """Each with its address. The English ones are for agreement with the English model."""
    if options.lang not in sources.XGQA_LANGUAGES:
        if options.trains:
            return {}
        raise UserError(
            f"xGQA has {', '.join(sources.XGQA_LANGUAGES)}, and no {options.lang}. Bring your own "
            "questions: see docs/new-language.md."
        )
    shots = [f"train_{count}" for count in sources.XGQA_SHOTS if options.job != "evaluate"]
    files = {}
    for lang in dict.fromkeys((options.lang, ENGLISH)):
        for split in ("dev", "test", "zero_shot", *(shots if lang == options.lang else ())):
            name = f"few_shot/{lang}/{split}"
            if split == "zero_shot":
                name = f"zero_shot/testdev_balanced_questions_{lang}"
            url = address(f"{sources.XGQA_URL}/{name}.json", options)
            files[locations.xgqa_file(options.gqa_ann_path, lang, split)] = url
    return files


def xgqa_errand(options: PrepareOptions) -> Errand | None:
    absent = {file: url for file, url in xgqa_files(options).items() if not file.exists()}
    if not absent:
        return None
    size = sum(probe(url).size or 0 for url in absent.values())

    def run() -> None:
        for file, url in absent.items():
            fetch(url, file)

    return Errand("xGQA's questions", size, sources.LICENCES["xGQA"], options.gqa_ann_path, run)


def dictionary_errand(options: PrepareOptions) -> Errand | None:
    (file,) = locations.dictionary_files((), options.lang)
    if file.exists():
        return None
    url, licence = (
        address(sources.MUSE_URL.format(lang=options.lang), options),
        sources.LICENCES["MUSE"],
    )
    try:
        size = probe(url).size
    except UserError as error:
        raise UserError(
            f"{error}\nIf MUSE has no dictionary for {options.lang}, write one as {file} and run "
            "this again: see docs/new-language.md."
        ) from None

    def run() -> None:
        fetch(url, file)
        sources.licence_file(file).write_text(licence, "utf-8")

    return Errand("A dictionary", size, licence, file, run)
