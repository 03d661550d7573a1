"""Training a comparison model."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from mdetr.errors import UserError
from mdetr.weights import weights_hash
from xmdetr.baselines.building import read_regions, stored_baseline
from xmdetr.baselines.model import Baseline
from xmdetr.data.question_table import QuestionTable
from xmdetr.data.regions import RegionFeatures
from xmdetr.engine.stream import Stream
from xmdetr.stored.identity import Input, names_of
from xmdetr.streams.job import Job
from xmdetr.streams.masked_captions import MaskedCaptionStream
from xmdetr.streams.qa import Qa
from xmdetr.streams.qa.classifying import AnswerObjective
from xmdetr.streams.qa.validation import answer_validation
from xmdetr.streams.questions import QuestionSet
from xmdetr.vqa.sources import find_pack


def train_baseline(
    job: Job,
    files: Sequence[Path],
    qa: Qa,
    masking: MaskedCaptionStream | None,
    new_model: Callable[[QuestionTable, RegionFeatures | None], Baseline],
    *,
    name: str,
    load: str | None,
    region_features: Sequence[Path],
    val_size: int,
    dropout: float,
    epochs: int,
    max_steps: int | None,
    caption_steps: int | None,
) -> None:
    regions = read_regions(region_features)
    questions = QuestionSet("qa", files, job, val_size, with_pictures=not regions)
    if regions:
        questions.table.require_answers()
        regions.require(questions.table.pictures, questions.table.name)
        job.inputs["region features"] = Input(regions.fingerprint, names_of(*region_features))
    pack = find_pack(load) if load else None
    if load and not (pack and (pack.manifest.baseline or {}).get("name") == name):
        raise UserError(f"{load} is no run of {name}. Give one, or drop --load.")
    model = stored_baseline(pack, regions) if pack else new_model(questions.table, regions)
    model.lang, config = job.lang, model.config
    encoders = [one for one in (config.backbone, config.text_encoder_type) if one]
    job.credit("Pretrained model", *encoders)
    trained = {key: p for key, p in model.named_parameters() if p.requires_grad}
    start = config.frozen_hash + (weights_hash(trained) if load else "")
    job.inputs["starting model"] = Input(start, names_of(*encoders))
    model.place(job.ranks.hardware.device, job.ranks.hardware.dtype)
    if not load:
        _fit_scalers(model, questions, job)
    model.start_training(dropout)
    steps = max_steps or epochs * questions.updates_per_epoch
    if text := model.frozen_text:
        text.stored = questions.frozen_text_states(model, text.encode, text.hash, steps)

    source, encoder = qa.source(questions, model, job)
    validation = answer_validation(model, questions.held_out, job)
    streams = [Stream("qa", source, AnswerObjective(model, encoder), validation)]
    streams += [masking.stream(model, encoder, caption_steps)] if masking else []
    job.fit(model, streams, steps + streams[-1].lead, questions.updates_per_epoch)
    if masking:
        masking.report()


def _fit_scalers(model: Baseline, questions: QuestionSet, job: Job) -> None:
    maps, tokens = questions.sample(model)
    cells = torch.cat([model.vision.project(features) for features in maps])
    model.vision.scaler.fit(cells[:, : model.vision.channels])
    if text := model.frozen_text:
        with job.ranks.hardware.autocast():
            text.scaler.fit(text.encode(tokens.ids, tokens.keep)[tokens.keep])
