"""`finetune`: train on a few labelled questions in the language."""

from mdetr.errors import UserError
from xmdetr.data import locations
from xmdetr.options import FinetuneOptions
from xmdetr.recipes.job import started_job
from xmdetr.recipes.question_stream import QuestionSet, answer_validation


def finetune(options: FinetuneOptions) -> None:
    assert options.load is not None
    folder, lang, validates = options.gqa_ann_path, options.lang, options.eval_every != 0
    files = options.train_questions or [
        locations.xgqa_file(folder, lang, f"train_{options.n_shot}")
    ]
    dev_file = options.val_questions or locations.xgqa_file(folder, lang, "dev")
    missing = locations.Missing()
    missing.check(options.vg_img_path, "GQA's pictures", "vg_img_path", locations.PICTURES_HELP)
    for file in files:
        flag = "n_shot" if options.n_shot else "train_questions"
        missing.check(file, "Few-shot questions", flag, locations.XGQA_HELP)
    if validates:
        missing.check(dev_file, "Dev questions", "val_questions", locations.XGQA_HELP)
    missing.report()

    name = f"{lang}-{options.n_shot}-shot" if options.n_shot else f"{lang}-finetuned"
    with started_job("finetune", options, name) as job:
        if job is None:
            return
        shots = QuestionSet("shots", [(file, ()) for file in files], options, job)
        dev = []
        if validates:
            dev_set = QuestionSet("dev", [(dev_file, ())], options, job)
            if shared := shots.picture_ids() & dev_set.picture_ids():
                raise UserError(
                    f"{dev_file} shares pictures with the training questions, such as "
                    f"{min(shared)}. Give --val_questions about other pictures."
                )
            dev = [dev_set.table[index] for index in dev_set.indices]
        model = job.load(options.load)
        job.prepare_language(model, shots.texts())
        epoch = shots.updates_per_epoch
        every = epoch if options.eval_every is None else options.eval_every
        validation = answer_validation(model, dev, every, job, at_start=True)
        job.fit(model, [shots.stream(model)], options.epochs * epoch, validation)
