"""Pulling pictures and their captions in two languages together."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from xmdetr.data.captions import read_captions
from xmdetr.data.locations import require_pictures
from xmdetr.data.records import Caption, picture_id
from xmdetr.data.sampling import EpochSampler, hold_out
from xmdetr.engine.stream import Stream, Validation
from xmdetr.stored import identity
from xmdetr.stored.identity import Input
from xmdetr.streams.builder import Builder
from xmdetr.streams.captions.batches import CaptionSource, caption_text
from xmdetr.streams.captions.objective import ContrastiveObjective
from xmdetr.streams.captions.recall import caption_recall
from xmdetr.streams.job import Job
from xmdetr.vqa.english_model import EnglishModel
from xmdetr.vqa.pictures import PictureEncoder, PictureReader

_HELD_OUT_SHARE = 0.1


class Captions(Builder):
    parts = ("projections",)

    def __init__(
        self,
        job: Job,
        *,
        contrastive_path: Path,
        caption_img_path: Path | None,
        caption_split: str,
        english_captions: Sequence[Path],
        val_size: int,
    ) -> None:
        captions = read_captions(
            contrastive_path, job.lang, caption_img_path, caption_split, english_captions
        )
        paths = [caption.picture for caption in captions]
        require_pictures(paths, contrastive_path, "caption_img_path")
        self._job, self._captions = job, captions
        self._pictures_id = note_captions(captions, contrastive_path, job)
        _, pictures = np.unique(paths, return_inverse=True)
        indices, self._held = np.arange(len(captions)), np.arange(0)
        if job.validates:
            indices, self._held = hold_out(pictures, val_size, _HELD_OUT_SHARE)
        job.pictures |= {picture_id(paths[index]) for index in indices}
        job.validation_pictures |= {picture_id(paths[index]) for index in self._held}
        self.sampler = EpochSampler(indices, pictures, 1, job.run.samples_per_update, job.seed)

    def texts(self) -> Iterator[str]:
        for caption in self._captions:
            yield from (caption_text(caption.text), caption_text(caption.english or ""))

    def stream(self, model: EnglishModel) -> Stream:
        job, held = self._job, [self._captions[index] for index in self._held]
        encoder = PictureEncoder(model, job.ranks.hardware, job.cache, "summary", rough=True)
        reading = (model.tokenizer, PictureReader(encoder), job.max_seq_length)
        source = CaptionSource(self._captions, self.sampler, *reading, job.ranks, self._pictures_id)
        objective = ContrastiveObjective(model, encoder, job.ranks)
        validation = Validation(
            lambda: caption_recall(objective, source, held, job.run.samples_per_update),
            "mean_reciprocal_rank",
            inputs={"validation captions' pictures": self._pictures_id(self._held)},
        )
        return Stream("contrastive", source, objective, validation)


def note_captions(captions: Sequence[Caption], path: Path, job: Job) -> Callable[[np.ndarray], str]:
    """Add them to the job's inputs. The result gives the identity of some captions' pictures."""
    paths, places = np.unique([caption.picture for caption in captions], return_inverse=True)
    texts = [(caption.text, caption.english) for caption in captions]
    former = xxhash.xxh3_128_hexdigest(msgspec.json.encode(captions))
    pictures, name = job.picture_ids(paths.tolist()), identity.names_of(path)
    job.inputs["captions"] = Input(identity.of_value(texts, places.tolist()), name, former)
    job.inputs["captions' pictures"] = Input(pictures.of(), is_streamed=True)
    job.credit("Captions", path)
    return lambda indices: pictures.of(places[indices])
