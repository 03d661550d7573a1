"""`prepare`: fetch what a job needs."""

import shlex
from functools import cache
from pathlib import Path

from xmdetr.data.locations import absent_pictures
from xmdetr.data.question_table import QuestionTable
from xmdetr.downloads import is_remote
from xmdetr.options import ENGLISH, PrepareOptions, default_cache_dir
from xmdetr.preparing import questions
from xmdetr.preparing.errand import Errand, agree, announce
from xmdetr.preparing.models import model_errands
from xmdetr.preparing.pictures import pictures_errand
from xmdetr.preparing.text import text_errand
from xmdetr.vqa.sources import find_pack

_XGQA_PICTURES, _TRAINING_PICTURES = 398, 82_000


def prepare(options: PrepareOptions) -> None:
    adapts = options.trains and options.lang != ENGLISH
    wanted = [
        questions.dictionary_errand(options) if adapts else None,
        questions.xgqa_errand(options),
        questions.annotations_errand(options, with_answers=_needs_answer_list(options)),
        text_errand(options) if adapts else None,
        *model_errands(options),
        _pictures(options),
    ]
    if errands := [errand for errand in wanted if errand]:
        announce(errands)
        if options.dry_run:
            return
        agree(errands, options)
    for errand in errands:
        errand.run()
    print(f"Everything is there. Next:\n  {_next_command(options)}")


def _needs_answer_list(options: PrepareOptions) -> bool:
    """Only a pack has its own."""
    if options.load is None:
        return options.trains
    is_there = is_remote(options.load) or Path(options.load).exists()
    return is_there and not find_pack(options.load)


def _pictures(options: PrepareOptions) -> Errand | None:
    xgqa = [(file, ()) for file in questions.xgqa_files(options)]
    training = questions.training_files(options) if options.job == "train" else []

    @cache
    def names() -> set[str]:
        """The tables that this builds are those that training starts from."""
        return set(QuestionTable([*xgqa, *training], options.cache_dir).pictures)

    count = _XGQA_PICTURES * bool(xgqa) + _TRAINING_PICTURES * bool(training)
    if count and all(file.exists() for file, _ in (*xgqa, *training)):
        count = len(absent_pictures(names(), options.vg_img_path))
    return pictures_errand(count, names, options) if count else None


def _next_command(options: PrepareOptions) -> str:
    flags = [f"--lang {options.lang}"]
    if options.load or not options.trains:
        flags.append(f"--load {shlex.quote(options.load or 'RUN')}")
    for name in ("vg_img_path", "gqa_ann_path", "text_tokenizer_type"):
        if (value := getattr(options, name)) != getattr(PrepareOptions, name):
            flags.append(f"--{name} {shlex.quote(str(value))}")
    if options.cache_dir != default_cache_dir():
        flags.append(f"--cache_dir {shlex.quote(str(options.cache_dir))}")
    flags += {"picture-free": ["--qa_share 0"], "finetune": ["--n_shot 5"]}.get(options.job, [])
    flags += ["--recipe bridge"] * (options.text == "none")
    return f"xmdetr {'train' if options.trains else options.job} {' '.join(flags)}"
