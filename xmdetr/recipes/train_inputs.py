"""The files that `train` and `finetune` read."""

from collections.abc import Sequence
from pathlib import Path

from xmdetr.data import locations
from xmdetr.data.answers import answer_file_name
from xmdetr.downloads import HUB_PREFIX, is_remote
from xmdetr.options import ENGLISH, PUBLISHED_MDETR, FinetuneOptions, QaOptions, TrainOptions


def question_files(options: TrainOptions) -> Sequence[tuple[Path, Sequence[Path]]]:
    files = options.train_questions
    if files:
        return [(file, options.scene_graphs) for file in files]
    found = locations.gqa_training_files(options.gqa_ann_path, options.gqa_split_type)
    return [(file, options.scene_graphs or graphs) for file, graphs in found]


def shot_file(options: QaOptions) -> Path:
    return locations.xgqa_file(options.gqa_ann_path, options.lang, f"train_{options.n_shot}")


def corpus_source(options: TrainOptions) -> str:
    return options.mlm_dir or str(locations.default_text(options.lang))


def require_inputs(options: TrainOptions) -> None:
    missing, adapting = locations.Missing(), options.lang != ENGLISH
    if options.qa_share or options.n_shot:
        missing.check(options.vg_img_path, "GQA's pictures", "vg_img_path", locations.PICTURES_HELP)
    if options.reads_questions:
        flag = "train_questions" if options.train_questions else "gqa_ann_path"
        where = "" if options.train_questions else locations.ANNOTATIONS_HELP
        for file, _ in question_files(options):
            missing.check(file, "English questions", flag, where)
        for file in options.scene_graphs:
            missing.check(file, "Scene graphs", "scene_graphs")
    if adapting and options.reads_questions:
        where = locations.DICTIONARY_HELP.format(lang=options.lang)
        for file in locations.dictionary_files(options.code_switch_path, options.lang):
            missing.check(file, "A dictionary", "code_switch_path", where)
    reads_text = adapting and (options.mlm_share or options.mlm_dir)
    if reads_text and not corpus_source(options).startswith(HUB_PREFIX):
        what = f"Text in {options.lang}"
        missing.check(Path(corpus_source(options)), what, "mlm_dir", locations.TEXT_HELP)
    if options.contrastive_path:
        missing.check(options.contrastive_path, "Captions", "contrastive_path")
    if options.n_shot:
        missing.check(shot_file(options), "Few-shot questions", "n_shot", locations.XGQA_HELP)
    if options.load and not is_remote(options.load):
        where = f"Without --load, {PUBLISHED_MDETR} is downloaded."
        missing.check(Path(options.load), "The model", "load", where)
    if options.answers or (adapting and not options.load):
        answers = options.answers or options.gqa_ann_path / answer_file_name(split_heads=True)
        missing.check(answers, "The answer list", "answers", locations.ANNOTATIONS_HELP)
    downloads = adapting and not options.load
    fetching = locations.prepare_help(options.lang, "train" if options.qa_share else "picture-free")
    model = f" The English model will be downloaded from {PUBLISHED_MDETR}." * downloads
    missing.report(fetching + model)


def finetuning_files(options: FinetuneOptions) -> tuple[Sequence[Path], Path | None]:
    """The few-shot files, and the dev file if the run validates."""
    dev = options.val_questions or locations.xgqa_file(options.gqa_ann_path, options.lang, "dev")
    return options.train_questions or [shot_file(options)], None if options.eval_every == 0 else dev


def require_finetuning_inputs(options: FinetuneOptions) -> None:
    missing, (files, dev_file) = locations.Missing(), finetuning_files(options)
    missing.check(options.vg_img_path, "GQA's pictures", "vg_img_path", locations.PICTURES_HELP)
    for file in files:
        flag = "n_shot" if options.n_shot else "train_questions"
        missing.check(file, "Few-shot questions", flag, locations.XGQA_HELP)
    if dev_file:
        missing.check(dev_file, "Dev questions", "val_questions", locations.XGQA_HELP)
    missing.report(locations.prepare_help(options.lang, "finetune"))
