"""Training the English MDETR itself."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from mdetr.config import UNIFIED_HEAD
from mdetr.errors import UserError, require
from mdetr.models.backbone import architecture_name
from mdetr.models.freezing import is_frozen
from mdetr.models.standardising import Standardiser
from mdetr.weights import Weights, weights_hash
from xmdetr.data.answers import AnswerList
from xmdetr.data.question_table import QuestionTable
from xmdetr.engine.optimizer import ADAMW, Rule
from xmdetr.stored import identity
from xmdetr.stored.identity import Input
from xmdetr.streams.job import Job
from xmdetr.streams.qa import Qa
from xmdetr.streams.qa.validation import answer_validation
from xmdetr.streams.questions import QuestionSet
from xmdetr.vqa.english_model import TextStates
from xmdetr.vqa.mdetr.english import new_english_model
from xmdetr.vqa.mdetr.model import MdetrModel

log = logging.getLogger(__name__)

_ENCODERS = ("mdetr.backbone.", "mdetr.text_encoder.")
_PRETRAINED_RATE_SHARE = 0.1


def train_english(
    job: Job,
    questions: QuestionSet,
    qa: Qa,
    sizes: dict[str, Any],
    answer_file: Path | None,
    *,
    load: str | None,
    unified_qa_head: bool,
    fresh_encoders: bool,
    train_backbone: bool,
    train_text_encoder: bool,
    encoder_lr: float | None,
    dropout: float,
    max_steps: int,
) -> None:
    if load:
        job.note_start(model := job.loader.load_mdetr(load, "trained with --lang en"), load)
        require(not model.is_adapted, f"{load} is adapted to a language. Give an English model.")
    else:
        answers = _answer_list(answer_file, not unified_qa_head, questions.table)
        model = new_english_model(sizes, answers, fresh_encoders)
        _note_new_model(model, fresh_encoders, job)
    model.knows_boxes |= questions.table.has_any("boxes")
    mdetr, text_trains = (
        model.mdetr.requires_grad_(True).train(),
        fresh_encoders or train_text_encoder,
    )
    mdetr.backbone.requires_grad_(fresh_encoders or train_backbone)
    mdetr.text_encoder.requires_grad_(text_trains).train(text_trains)
    mdetr.set_dropout(dropout)
    unrounded = mdetr.state_dict()  # from before the frozen weights are folded and rounded
    text_hash = None if text_trains else weights_hash(mdetr.text_encoder.state_dict())
    model.place(job.ranks.hardware.device, job.ranks.hardware.dtype)
    states: TextStates = mdetr.text_states
    if text_hash:
        states = questions.frozen_text_states(model, states, text_hash, max_steps)
    stream = qa.stream(questions, model, job, states=states)
    stream = replace(stream, validation=answer_validation(model, questions.held_out, job))
    # A checkpoint of format version 1 may hold weights for inputs that were not standardised.
    standardises = not load and job.run.config.options.get("standardise", True)
    standardisers = _standardise(model, questions, job) if standardises else {}

    def rule(name: str, _weight: nn.Parameter, lr: float) -> Rule:
        if not name.startswith(_ENCODERS):
            return ADAMW, lr
        usual = lr if fresh_encoders else lr * _PRETRAINED_RATE_SHARE
        return ADAMW, usual if encoder_lr is None else encoder_lr

    def whole_model(trained: Weights) -> Weights:
        weights = unrounded | {k.removeprefix("mdetr."): v for k, v in trained.items()}
        for layer, standardiser in standardisers.items():
            weights |= standardiser.folded(weights, layer)
        return weights

    job.fit(model, [stream], max_steps, rule=rule, to_store=whole_model)


def _note_new_model(model: MdetrModel, is_fresh: bool, job: Job) -> None:
    """Its random weights are no input: they follow from the seed, and checkpoints replace them."""
    mdetr, sizes = model.mdetr, model.architecture()
    names = [sizes.pop("backbone"), sizes.pop("text_encoder_type")]
    job.run.settle(sizes)
    job.credit("Pretrained model", *map(str, () if is_fresh else names))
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


def _answer_list(file: Path | None, split_heads: bool, table: QuestionTable) -> AnswerList:
    if file:
        answers = AnswerList.read(file)
        if split_heads == (UNIFIED_HEAD in answers.sizes):
            raise UserError(f"{file} is for the other kind of head. Add or drop --unified_qa_head.")
        return answers
    log.info("Taking the answer list from the training questions.")
    columns = (table.column(name).to_pylist() for name in ("semantic", "answer"))
    return AnswerList.collect(zip(*columns, strict=True), split_heads)
