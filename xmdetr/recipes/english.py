"""`train --lang en`: train the English model itself."""

import logging

from mdetr.config import UNIFIED_HEAD
from mdetr.errors import UserError
from mdetr.weights import weights_hash
from xmdetr.data.answers import AnswerList, answer_file_name
from xmdetr.data.question_table import QuestionTable
from xmdetr.model.english import choose_trainable, new_english_model
from xmdetr.options import TrainOptions
from xmdetr.recipes.job import EnglishTraining, Job
from xmdetr.recipes.question_stream import QuestionSet, answer_validation

log = logging.getLogger(__name__)

_PRETRAINED_RATE_SHARE = 0.1


def train_english(options: TrainOptions, job: Job, questions: QuestionSet, every: int) -> None:
    if options.load:
        model = job.load(options.load)
        if model.is_adapted:
            raise UserError(f"{options.load} is adapted to a language. Give an English model.")
    else:
        model = new_english_model(options, _answer_list(options, questions.table))
        job.fingerprints["starting model"] = weights_hash(model.state_dict())
    choose_trainable(model, options)
    usual_rate = job.options.lr * (1 if options.fresh_encoders else _PRETRAINED_RATE_SHARE)
    encoder_lr = usual_rate if options.encoder_lr is None else options.encoder_lr
    english = EnglishTraining(model.mdetr.state_dict(), encoder_lr)
    model.place(job.ranks.hardware.device, job.ranks.hardware.dtype)
    validation = answer_validation(model, questions.held_out, every, job)
    job.fit(model, [questions.stream(model)], options.max_steps, validation, english)


def _answer_list(options: TrainOptions, table: QuestionTable) -> AnswerList:
    split_heads = not options.unified_qa_head
    file = options.answers or options.gqa_ann_path / answer_file_name(split_heads)
    # GQA's list would turn the answers of someone's own questions into "unknown".
    if options.answers or (file.exists() and not options.train_questions):
        answers = AnswerList.read(file)
        if split_heads == (UNIFIED_HEAD in answers.sizes):
            raise UserError(f"{file} is for the other kind of head. Add or drop --unified_qa_head.")
        return answers
    log.info("Taking the answer list from the training questions.")
    columns = (table.column(name).to_pylist() for name in ("semantic", "answer"))
    return AnswerList.collect(zip(*columns, strict=True), split_heads)
