"""Scoring one pack in every language, or a folder with a pack for each."""

import logging
from pathlib import Path
from statistics import fmean
from typing import Any

from mdetr.errors import UserError
from xmdetr.constants import ENGLISH
from xmdetr.data.sources import XGQA_LANGUAGES
from xmdetr.downloads import is_remote
from xmdetr.evaluation.evaluator import Evaluator
from xmdetr.evaluation.results import summary_line
from xmdetr.evaluation.scores import interval, true_answers
from xmdetr.evaluation.splits import Splits
from xmdetr.files import write_json
from xmdetr.stored.manifest import MANIFEST
from xmdetr.stored.results import FORMAT_VERSION, PREDICTIONS, RESULTS, require_room
from xmdetr.vqa.sources import find_pack

log = logging.getLogger(__name__)


def score_all_languages(evaluator: Evaluator, source: str, folder: Path | None) -> dict[str, Any]:
    sources = _packs_by_language(source, evaluator.splits)
    splits = {lang: evaluator.checked_split(own, lang) for lang, own in sources.items()}
    if folder is None:
        is_one = source in sources.values()
        parent = evaluator.default_folder(source) if is_one else Path(source, "eval")
        usual = parent / f"all-{evaluator.splits.split or 'test'}"
        free = {lang: evaluator.free(usual / lang, sources[lang], splits[lang]) for lang in splits}
        suffix = max(place.name.removeprefix(lang) for lang, place in free.items())
        folder = usual.with_name(usual.name + suffix)
    require_room(folder, folder / PREDICTIONS)
    scored = [evaluator.score(sources[lang], splits[lang], folder / lang) for lang in splits]
    foreign = [one for one in scored if one.split.lang != ENGLISH and one.split.has_answers]
    if not foreign:
        return {"languages": {one.split.lang: one.results for one in scored}}
    sets = [(o.split.questions, o.answers, true_answers(o.split.questions)) for o in foreign]
    summary = {
        "format_version": FORMAT_VERSION,
        "lang": "all",
        "split": foreign[0].split.name,
        "mean_of": [one.split.lang for one in foreign],
        "questions": sum(len(one.split.questions) for one in foreign),
        "accuracy": fmean(one.results["accuracy"] for one in foreign),
        "accuracy_interval": interval(*sets),
        "chosen_on_these": any(one.results["chosen_on_these"] for one in foreign),
        "languages": {one.split.lang: one.results for one in scored},
    }
    if evaluator.ranks.is_first:
        write_json(folder / RESULTS, summary)
        languages = ", ".join(str(one.split.lang) for one in foreign)
        print(f"{summary_line(summary)}, the mean of {languages}. Written to {folder}")
    return summary


def _packs_by_language(source: str, splits: Splits) -> dict[str, str]:
    """A single pack is scored in every language that has the split."""
    root, sources = Path(source), dict[str, str]()
    if is_remote(source) or _holds_a_model(root):
        own = pack.manifest.lang if (pack := find_pack(source)) else None
        if own and not (file := splits.file(own)).exists():
            log.warning(
                "%s is for %s, which is not scored: there is no %s. Put its questions there, or "
                "score them with --questions.",
                *(source, own, file),
            )
        languages = filter(None, (*XGQA_LANGUAGES, own))
        present = [lang for lang in languages if splits.file(lang).exists()]
        return dict.fromkeys(present or XGQA_LANGUAGES, source)
    for folder in sorted(root.glob("*/")):
        if _holds_a_model(folder) and (pack := find_pack(str(folder))):
            lang = pack.manifest.lang or folder.name
            if sources.setdefault(lang, str(folder)) != str(folder):
                raise UserError(
                    f"{sources[lang]} and {folder} are both for {lang}. --lang all needs a folder "
                    "with one pack a language."
                )
    if not sources:
        raise UserError(
            f"{root} holds no packs. --lang all needs one run or pack a language in it."
        )
    return sources


def _holds_a_model(folder: Path) -> bool:
    return any((folder / name).exists() for name in (MANIFEST, "pack", "config.json"))
