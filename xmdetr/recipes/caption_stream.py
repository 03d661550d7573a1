"""From caption files to a training stream and a validation."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from xmdetr.batches.captions import CaptionSource, caption_text
from xmdetr.batches.pictures import PictureEncoder, PictureReader, feature_cache
from xmdetr.data.captions import read_captions
from xmdetr.data.locations import require_pictures
from xmdetr.data.records import Caption, picture_id
from xmdetr.data.sampling import EpochSampler, hold_out, updates_per_epoch
from xmdetr.engine.stream import Stream
from xmdetr.engine.trainer import Validation
from xmdetr.evaluation.recall import caption_recall
from xmdetr.objectives.contrastive import ContrastiveObjective
from xmdetr.options import CaptionOptions
from xmdetr.recipes.job import Job
from xmdetr.stored import identity
from xmdetr.stored.identity import Input
from xmdetr.vqa.english_model import EnglishModel

_HELD_OUT_SHARE = 0.1


def note_captions(captions: Sequence[Caption], path: Path, job: Job) -> Callable[[np.ndarray], str]:
    """Add them to the job's inputs. The result gives the identity of some captions' pictures."""
    paths, places = np.unique([caption.picture for caption in captions], return_inverse=True)
    texts = [(caption.text, caption.english) for caption in captions]
    former = xxhash.xxh3_128_hexdigest(msgspec.json.encode(captions))
    pictures, name = job.picture_ids(paths.tolist()), identity.names_of(path)
    job.inputs["captions"] = Input(identity.of_value(texts, places.tolist()), name, former)
    job.inputs["captions' pictures"] = Input(pictures.of(), is_streamed=True)
    return lambda indices: pictures.of(places[indices])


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
        self._pictures_id = note_captions(captions, path, job)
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
            self._pictures_id,
        )
        objective = ContrastiveObjective(model, encoder, job.ranks)
        held = [captions[index] for index in self._held]
        validation = Validation(
            lambda: caption_recall(objective, source, held, per_update),
            "mean_reciprocal_rank",
            every,
            inputs={"validation captions' pictures": self._pictures_id(self._held)},
        )
        job.validation_pictures |= {picture_id(caption.picture) for caption in held}
        return Stream("contrastive", source, objective, share), validation
