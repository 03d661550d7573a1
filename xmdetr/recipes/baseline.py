"""`baseline`: train a comparison model."""

import logging
from pathlib import Path

import numpy as np
import torch

from mdetr.errors import UserError
from mdetr.weights import weights_hash
from xmdetr.baselines.building import new_baseline, read_regions, stored_baseline
from xmdetr.baselines.captioning import MaskedCaptionObjective, MaskedCaptionSource
from xmdetr.baselines.model import Baseline
from xmdetr.baselines.objective import AnswerObjective
from xmdetr.batches.masked_text import Masker
from xmdetr.batches.pictures import PictureEncoder, PictureReader
from xmdetr.data import locations
from xmdetr.data.captions import read_captions
from xmdetr.data.records import Caption, picture_id
from xmdetr.data.regions import RegionFeatures
from xmdetr.data.sampling import EpochSampler
from xmdetr.engine.stream import Stream
from xmdetr.options import BaselineOptions
from xmdetr.recipes.caption_stream import note_captions
from xmdetr.recipes.job import Job, run_folder, started_job
from xmdetr.recipes.question_stream import QuestionSet, answer_validation
from xmdetr.recipes.train_inputs import shot_file
from xmdetr.stored import identity
from xmdetr.stored.identity import Input
from xmdetr.vqa.sources import find_pack

log = logging.getLogger(__name__)


def baseline(options: BaselineOptions) -> None:
    files = _question_files(options)
    with started_job("baseline", options, run_folder(options, options.name)) as job:
        regions, held = read_regions(options.region_features), options.val_size
        questions = QuestionSet(
            "qa", files, options, job, held * (options.eval_every != 0), not regions
        )
        if regions:
            questions.table.require_answers()
            regions.require(questions.table.pictures, questions.table.name)
            names = identity.names_of(*options.region_features)
            job.inputs["region features"] = Input(regions.fingerprint, names)
        captions = _read_captions(options, job)
        model = _ready_model(options, questions, regions, job)
        epoch = questions.updates_per_epoch
        steps = options.max_steps or options.epochs * epoch
        if text := model.frozen_text:
            reads = steps * job.run.samples_per_update / job.ranks.size
            text.stored = questions.frozen_text_states(model, text.encode, text.hash, reads)

        source, encoder = questions.source(model)
        streams = [Stream("qa", source, AnswerObjective(model, encoder))]
        masking = MaskedCaptionObjective(model, encoder)
        if captions:
            streams.append(_caption_stream(captions, masking, encoder, options, job))
        every = epoch if options.eval_every is None else options.eval_every
        validation = answer_validation(model, questions.held_out, every, job)
        job.fit(model, streams, steps + streams[-1].lead, validation)
        if broken := set().union(*job.ranks.gather(masking.broken)):
            log.info(
                "Skipped %d broken pictures of captions, such as %s.", len(broken), min(broken)
            )


def _question_files(options: BaselineOptions) -> list[tuple[Path, list[Path]]]:
    given = [shot_file(options)] if options.n_shot else options.train_questions
    usual = locations.gqa_training_files(options.gqa_ann_path, options.gqa_split_type)
    files, missing = given or [file for file, _ in usual], locations.Missing()
    for file in files:
        missing.check(file, "Questions", "n_shot" if options.n_shot else "train_questions")
    for file in options.region_features:
        missing.check(file, "Region features", "region_features")
    if not options.region_features:
        missing.check(options.vg_img_path, "Pictures", "vg_img_path")
    if options.captions:
        missing.check(options.captions, "Captions", "captions")
    missing.report(locations.prepare_help(options.lang))
    return [(file, []) for file in files]


def _ready_model(
    options: BaselineOptions, questions: QuestionSet, regions: RegionFeatures | None, job: Job
) -> Baseline:
    if options.load:
        pack = find_pack(options.load)
        if pack is None or (pack.manifest.baseline or {}).get("name") != options.name:
            raise UserError(
                f"{options.load} is no run of {options.name}. Give one, or drop --load."
            )
        model = stored_baseline(pack, regions)
    else:
        model = new_baseline(options, questions.table, regions)
        job.pretrained += filter(None, (model.config.backbone, model.config.text_encoder_type))
    model.lang = options.lang
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    start = model.config.frozen_hash + (weights_hash(trained) if options.load else "")
    job.inputs["starting model"] = Input(start, identity.names_of(*job.pretrained))
    model.place(job.ranks.hardware.device, job.ranks.hardware.dtype)
    if not options.load:
        maps, tokens = questions.sample(model)
        cells = torch.cat([model.eyes.project(features) for features in maps])
        model.eyes.scaler.fit(cells[:, : model.eyes.channels])
        if text := model.frozen_text:
            with job.ranks.hardware.autocast():
                text.scaler.fit(text.encode(tokens.ids, tokens.keep)[tokens.keep])
    model.start_training(options.dropout)
    return model


def _read_captions(options: BaselineOptions, job: Job) -> list[Caption]:
    if not options.captions:
        if options.name == "visualbert" and not options.load:
            log.info("Without --captions, visualbert goes straight to its second stage.")
        return []
    captions = read_captions(options.captions, options.lang, options.caption_img_path, "train", ())
    job.pictures |= {picture_id(caption.picture) for caption in captions}
    return captions


def _caption_stream(
    captions: list[Caption],
    objective: MaskedCaptionObjective,
    encoder: PictureEncoder,
    options: BaselineOptions,
    job: Job,
) -> Stream:
    indices, tokenizer = np.arange(len(captions)), encoder.model.tokenizer
    sampler = EpochSampler(indices, indices, 1, job.run.samples_per_update, options.seed)
    masker = Masker(tokenizer, torch.arange(tokenizer.size), options)
    reader, steps = PictureReader(encoder), options.caption_steps or sampler.updates_per_epoch
    pictures_id = note_captions(captions, Path(str(options.captions)), job)
    source = MaskedCaptionSource(
        captions, sampler, masker, reader, options.batch_size, job.ranks, pictures_id
    )
    return Stream("captions", source, objective, share=0, lead=steps)
