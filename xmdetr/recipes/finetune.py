"""`finetune`: train on a few labelled questions in the language."""

from mdetr.errors import UserError
from xmdetr.options import FinetuneOptions
from xmdetr.recipes.defaults import finetuning_defaults
from xmdetr.recipes.job import run_folder, started_job
from xmdetr.recipes.question_stream import QuestionSet, answer_validation
from xmdetr.recipes.train_inputs import finetuning_files, require_finetuning_inputs


def finetune(options: FinetuneOptions) -> None:
    lang, (files, dev_file) = options.lang, finetuning_files(options)
    require_finetuning_inputs(options)

    name = f"{lang}-{options.n_shot}-shot" if options.n_shot else f"{lang}-finetuned"
    folder = run_folder(options, name)
    options = options.filled(defaults := finetuning_defaults(options, folder))
    with started_job("finetune", options, folder, defaults) as job:
        shots = QuestionSet("shots", [(file, ()) for file in files], options, job)
        dev = []
        if dev_file:
            dev_set = QuestionSet("dev", [(dev_file, ())], options, job)
            if shared := shots.picture_ids() & dev_set.picture_ids():
                raise UserError(
                    f"{dev_file} shares pictures with the training questions, such as "
                    f"{min(shared)}. Give --val_questions about other pictures."
                )
            dev = [dev_set.table[index] for index in dev_set.indices]
        model = job.load(str(options.load))
        if dev_file:
            model.answers.require_known(dev_set.table.answer_counts(), dev_file)
        job.prepare_language(model, shots.texts())
        epoch = shots.updates_per_epoch
        every = epoch if options.eval_every is None else options.eval_every
        validation = answer_validation(model, dev, every, job, at_start=True)
        job.fit(model, [shots.stream(model)], options.epochs * epoch, validation)
