"""`train --lang en`: train the English model itself."""

import logging

import torch

from mdetr.config import UNIFIED_HEAD
from mdetr.errors import UserError
from mdetr.models.backbone import architecture_name
from mdetr.models.freezing import is_frozen
from mdetr.models.standardising import Standardiser
from mdetr.weights import weights_hash
from xmdetr.data.answers import AnswerList, answer_file_name
from xmdetr.data.question_table import QuestionTable
from xmdetr.options import TrainOptions
from xmdetr.recipes.job import EnglishTraining, Job
from xmdetr.recipes.question_stream import QuestionSet, answer_validation
from xmdetr.stored import identity
from xmdetr.stored.identity import Input
from xmdetr.vqa.english_model import TextStates
from xmdetr.vqa.loading import require_mdetr
from xmdetr.vqa.mdetr.english import choose_trainable, new_english_model
from xmdetr.vqa.mdetr.model import MdetrModel

log = logging.getLogger(__name__)

_PRETRAINED_RATE_SHARE = 0.1


def train_english(options: TrainOptions, job: Job, questions: QuestionSet, every: int) -> None:
    if options.load:
        model = require_mdetr(job.load(options.load), options.load, "trained with --lang en")
        if model.is_adapted:
            raise UserError(f"{options.load} is adapted to a language. Give an English model.")
    else:
        model = new_english_model(options, _answer_list(options, questions.table))
        if not options.fresh_encoders:
            job.pretrained += [model.sight.backbone, model.tokenizer.name]
        _note_new_model(model, options.fresh_encoders, job)
    model.knows_boxes |= questions.table.has_any("boxes")
    choose_trainable(model, options)
    usual_rate = job.options.lr * (1 if options.fresh_encoders else _PRETRAINED_RATE_SHARE)
    encoder_lr = usual_rate if options.encoder_lr is None else options.encoder_lr
    weights, text_encoder = model.mdetr.state_dict(), model.mdetr.text_encoder
    text_hash = weights_hash(text_encoder.state_dict()) if is_frozen(text_encoder) else None
    model.place(job.ranks.hardware.device, job.ranks.hardware.dtype)
    num_reads = options.max_steps * job.run.samples_per_update / job.ranks.size
    states: TextStates = model.mdetr.text_states
    if text_hash:
        states = questions.frozen_text_states(model, states, text_hash, num_reads)
    stream = questions.stream(model, question_states=states)
    # Format version 1 has runs whose checkpoints hold weights for unstandardised inputs.
    standardises = not options.load and job.run.config.options.get("standardise", True)
    standardisers = _standardise(model, questions, job) if standardises else {}
    english = EnglishTraining(weights, encoder_lr, standardisers)
    validation = answer_validation(model, questions.held_out, every, job)
    job.fit(model, [stream], options.max_steps, validation, english)


def _note_new_model(model: MdetrModel, is_fresh: bool, job: Job) -> None:
    """Its random weights are no input: they follow from the seed, and checkpoints replace them."""
    mdetr, sizes = model.mdetr, model.architecture()
    names = [sizes.pop("backbone"), sizes.pop("text_encoder_type")]
    job.run.settle(sizes)
    pretrained = (
        () if is_fresh else (model.backbone_hash, weights_hash(mdetr.text_encoder.state_dict()))
    )
    start = identity.of_value(architecture_name(str(names[0])), mdetr.config.text, pretrained)
    job.inputs["starting model"] = Input(start, identity.names_of(*map(str, names)), former="")


def _standardise(model: MdetrModel, questions: QuestionSet, job: Job) -> dict[str, Standardiser]:
    """Put a standardiser behind each frozen encoder."""
    mdetr = model.mdetr
    added: dict[str, Standardiser] = {}
    if not (is_frozen(mdetr.backbone) or is_frozen(mdetr.text_encoder)):
        return added
    maps, tokens = questions.sample(model)
    if is_frozen(mdetr.backbone):
        cells = torch.cat([features.flatten(1).T for features in maps])
        mdetr.picture_scaler = added["input_proj"] = Standardiser(cells.shape[1]).fit(cells)
    if is_frozen(mdetr.text_encoder):
        with job.ranks.hardware.autocast():
            states = mdetr.text_states(tokens.ids, tokens.keep)[tokens.keep]
        mdetr.resizer.scaler = added["resizer.fc"] = Standardiser(states.shape[1]).fit(states)
    return added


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
