"""`evaluate --load`: one language, or a folder of packs."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from mdetr.errors import UserError
from xmdetr.any_model import load_any
from xmdetr.batches.pictures import PictureEncoder, feature_cache
from xmdetr.data.locations import require_pictures
from xmdetr.data.records import picture_id
from xmdetr.data.sources import XGQA_LANGUAGES
from xmdetr.downloads import HUB_PREFIX, is_remote, is_url
from xmdetr.engine.ranks import Ranks, joined_ranks
from xmdetr.evaluation.box_ap import box_ap
from xmdetr.evaluation.english_answers import english_answers
from xmdetr.evaluation.predict import predict
from xmdetr.evaluation.results import describe, summary_line, write_results
from xmdetr.evaluation.scores import interval, match_rate, true_answers
from xmdetr.evaluation.splits import Split, read_english_originals, read_split, split_file
from xmdetr.files import write_json
from xmdetr.options import ENGLISH, EvaluateOptions
from xmdetr.stored import history, identity
from xmdetr.stored.manifest import MANIFEST, source_id
from xmdetr.stored.results import FORMAT_VERSION, RESULTS, free_folder, require_room
from xmdetr.vqa.card import record_score
from xmdetr.vqa.loading import load_model
from xmdetr.vqa.sources import Saved, find_pack, locate

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Scored:
    split: Split
    answers: dict[str, str]
    results: dict[str, Any]


def evaluate_model(options: EvaluateOptions) -> None:
    assert options.load is not None
    source = options.load
    with joined_ranks(options) as ranks:
        if options.lang == "all":
            _evaluate_all(source, options, ranks)
            return
        pack = find_pack(source)
        lang = options.lang or (
            pack.manifest.lang if pack else _published_language(source, options)
        )
        split = _checked_split(source, lang, options)
        folder = options.output_dir or _free(_default_folder(source) / split.label, source, split)
        _evaluate(source, split, folder, options, ranks)


def _evaluate_all(source: str, options: EvaluateOptions, ranks: Ranks) -> None:
    root, sources = Path(source), _packs_by_language(source, options)
    splits = {lang: _checked_split(own, lang, options) for lang, own in sources.items()}
    parent = _default_folder(source) if source in sources.values() else root / "eval"
    folder = options.output_dir or parent / f"all-{options.split or 'test'}"
    if not options.output_dir:
        suffixes = (_free(folder / x, sources[x], splits[x]).name.removeprefix(x) for x in splits)
        folder = folder.with_name(folder.name + max(suffixes))
    for place in (folder, *(folder / lang for lang in splits)):
        require_room(place, folder / "predictions.json")
    scored = [
        _evaluate(sources[lang], splits[lang], folder / lang, options, ranks) for lang in splits
    ]
    foreign = [one for one in scored if one.split.lang != ENGLISH and one.split.has_answers]
    if not (ranks.is_first and foreign):
        return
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
    write_json(folder / RESULTS, summary)
    languages = ", ".join(str(one.split.lang) for one in foreign)
    print(f"{summary_line(summary)}, the mean of {languages}. Written to {folder}")


def _evaluate(
    source: str, split: Split, folder: Path, options: EvaluateOptions, ranks: Ranks
) -> _Scored:
    require_room(folder)
    stored_id = _source_id(source)
    originals = read_english_originals(options, split) if options.agreement else None
    model = load_any(source, options, options.region_features)
    seen = _refuse_seen(source, split, model.seen_pictures, options)
    free = Counter(q.answer for q in split.questions if q.answer and not q.choices)
    model.answers.require_known(free, split.path)
    pictures = {picture_id(question.picture) for question in split.questions}
    if model.lang not in (split.lang, None):
        log.info("%s was trained for %s, and is scored on %s.", source, model.lang, split.lang)
    model.requires_grad_(False).place(ranks.hardware.device, ranks.hardware.dtype)
    encoder = PictureEncoder(model, ranks.hardware, feature_cache(options))
    found = predict(encoder, split.questions, options.vg_img_path, options.batch_size, ranks)
    results = describe(split, found.answers) | {
        "picture_folder": str(options.vg_img_path),
        "model": source,
        "source_id": stored_id,
        "model_id": identity.of_value(
            stored_id, model.base and model.base.hash, model.answers.by_head
        ),
        "model_lang": model.lang,
        "history": model.history,
        "chosen_on_these": bool(pictures & model.validation_pictures)
        or history.chose_on(split.name, model.history),
        "precision": str(ranks.hardware.dtype).removeprefix("torch."),
        "seen_pictures": seen,
    }
    if found.boxes and any(question.boxes for question in split.questions):
        results["box_ap"] = box_ap(split.questions, found.boxes)
    base, answer_list, is_english = model.base, model.answers, not model.is_adapted
    del model, encoder  # the English model needs the room
    if originals and base and not (is_english and split.lang == ENGLISH):
        english = english_answers(base, answer_list, originals, options, ranks)
        if english is not None:
            results["agreement"] = match_rate(split.questions, found.answers, english)
            results["agreement_interval"] = interval((split.questions, found.answers, english))
            if originals[0].answer is not None:
                results["english_accuracy"] = match_rate(
                    originals, english, true_answers(originals)
                )
    ranks.on_first(lambda: write_results(folder, results, found.answers))
    pack = find_pack(source) if is_remote(source) or source_id(Path(source)) == stored_id else None
    if ranks.is_first and pack and not (pack.hub_name or seen) and split.has_answers:
        record_score(
            pack.folder, split.label + f" ({identity.short(split.id)})" * split.is_own, results
        )
    return _Scored(split, found.answers, results)


def _source_id(source: str) -> str | None:
    pack = find_pack(source)
    return pack.manifest.id if pack else source_id(Path(source))


def _free(usual: Path, source: str, split: Split) -> Path:
    return free_folder(usual, (split.path, split.id), (source, _source_id(source)))


def _checked_split(source: str, lang: str | None, options: EvaluateOptions) -> Split:
    """All that can be found wrong without building the model."""
    split = read_split(options, lang)
    pictures = (options.vg_img_path / name for name in {q.picture for q in split.questions})
    if not options.region_features:
        require_pictures(pictures, split.path, "vg_img_path")
    if pack := find_pack(source):
        _refuse_seen(source, split, pack.seen_pictures(), options)
    return split


def _refuse_seen(source: str, split: Split, trained_on: set[str], options: EvaluateOptions) -> int:
    seen = trained_on & {picture_id(question.picture) for question in split.questions}
    if seen and not options.allow_seen_pictures:
        raise UserError(
            f"{source} trained on {len(seen):,} of the pictures in {split.path}, such as "
            f"{min(seen)}, so its score would be too high. Choose another split, or give "
            "--allow_seen_pictures."
        )
    return len(seen)


def _packs_by_language(source: str, options: EvaluateOptions) -> dict[str, str]:
    """A single pack is scored in every language that has the split."""
    root, sources = Path(source), dict[str, str]()
    if is_remote(source) or _holds_a_model(root):
        own = pack.manifest.lang if (pack := find_pack(source)) else None
        if own and not (file := split_file(options, own)).exists():
            log.warning(
                "%s is for %s, which is not scored: there is no %s. Put its questions there, or "
                "score them with --questions.",
                *(source, own, file),
            )
        languages = filter(None, (*XGQA_LANGUAGES, own))
        present = [lang for lang in languages if split_file(options, lang).exists()]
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


def _published_language(source: str, options: EvaluateOptions) -> str | None:
    return ENGLISH if isinstance(locate(source), Saved) else load_model(source, options).lang


def _default_folder(source: str) -> Path:
    path = Path(source)
    if not is_url(source) and (path / "pack").is_dir():
        return path / "eval"
    # Packs and published files often share their last name.
    path = Path(source.partition("?")[0]) if is_url(source) else path
    return Path("results") / "-".join(
        path.parts[-2:] if is_remote(source) else path.resolve().parts[-2:]
    ).removeprefix(HUB_PREFIX)
