"""From caption files to a training stream and a validation."""

from collections.abc import Iterator

import msgspec
import numpy as np
import xxhash

from xmdetr.batches.captions import CaptionSource, caption_text
from xmdetr.batches.pictures import PictureEncoder, PictureReader, feature_cache
from xmdetr.data.captions import read_captions
from xmdetr.data.locations import require_pictures
from xmdetr.data.records import picture_id
from xmdetr.data.sampling import EpochSampler, hold_out, updates_per_epoch
from xmdetr.engine.stream import Stream
from xmdetr.engine.trainer import Validation
from xmdetr.evaluation.recall import caption_recall
from xmdetr.objectives.contrastive import ContrastiveObjective
from xmdetr.options import CaptionOptions
from xmdetr.recipes.job import Job
from xmdetr.vqa.english_model import EnglishModel

_HELD_OUT_SHARE = 0.1


class CaptionSet:
    """Captions that have been read and checked, before any model is built."""

    def __init__(self, options: CaptionOptions, job: Job) -> None:
        path, self._options, self._job = options.contrastive_path, options, job
        assert path is not None
        self._captions = captions = read_captions(
            path,
            options.lang,
            options.caption_img_path,
            options.caption_split,
            options.english_captions,
        )
        require_pictures((caption.picture for caption in captions), path, "caption_img_path")
        job.fingerprints["captions"] = xxhash.xxh3_128_hexdigest(msgspec.json.encode(captions))
        _, self._pictures = np.unique(
            [caption.picture for caption in captions], return_inverse=True
        )
        self._indices, self._held = np.arange(len(captions)), np.arange(0)
        if options.eval_every != 0:
            self._indices, self._held = hold_out(self._pictures, options.val_size, _HELD_OUT_SHARE)
        self.updates_per_epoch = updates_per_epoch(len(self._indices), job.run.samples_per_update)

    def texts(self) -> Iterator[str]:
        for caption in self._captions:
            yield caption_text(caption.text)
            yield caption_text(caption.english or "")

    def stream_and_validation(
        self, model: EnglishModel, every: int, share: float = 1
    ) -> tuple[Stream, Validation]:
        options, job, captions = self._options, self._job, self._captions
        job.pictures |= {picture_id(captions[index].picture) for index in self._indices}
        per_update = job.run.samples_per_update
        sampler = EpochSampler(self._indices, self._pictures, 1, per_update, options.seed)
        encoder = PictureEncoder(
            model, job.ranks.hardware, feature_cache(options), "summary", rough=True
        )
        source = CaptionSource(
            captions,
            sampler,
            model.tokenizer,
            PictureReader(encoder),
            options.max_seq_length,
            job.ranks,
        )
        objective = ContrastiveObjective(model, encoder, job.ranks)
        held = [captions[index] for index in self._held]
        validation = Validation(
            lambda: caption_recall(objective, source, held, per_update),
            "mean_reciprocal_rank",
            every,
        )
        return Stream("contrastive", source, objective, share), validation
