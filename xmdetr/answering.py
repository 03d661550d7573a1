"""The Python interface: load a model, and ask it about a picture."""

import os
from dataclasses import dataclass
from pathlib import Path

import torch
import xxhash
from PIL import Image
from tokenizers import Encoding
from torch import Tensor
from torchvision.ops import box_convert

from mdetr.config import ANSWER_TYPES
from mdetr.errors import UserError
from mdetr.models.mdetr import Grounding
from mdetr.pictures import Size, as_displayed, decode_picture, evaluation_pixels
from xmdetr.batches.pictures import Picture, PictureEncoder
from xmdetr.batches.tokens import encode_question, pad_tokens
from xmdetr.data.records import check_question_text
from xmdetr.engine.hardware import Hardware, choose_hardware
from xmdetr.language.orthography import whole_words
from xmdetr.model.loading import load_model
from xmdetr.model.vqa_model import VqaModel, answering_heads
from xmdetr.options import ModelOptions, Precision

Location = str | os.PathLike[str]

_NAMING_SHARE = 0.2  # of the likeliest token's probability


@dataclass(frozen=True)
class Box:
    xyxy: tuple[float, float, float, float]  # left, top, right, bottom, in the picture's pixels
    score: float
    words: str  # the part of the question that it shows


@dataclass(frozen=True)
class Answer:
    text: str
    probability: float
    boxes: list[Box]  # the surest first
    logits: dict[str, Tensor]  # [classes] by head


class Answerer:
    def __init__(self, model: VqaModel, hardware: Hardware) -> None:
        model.requires_grad_(False).place(hardware.device, hardware.dtype)
        self.lang = model.lang
        self._model, self._hardware = model, hardware
        self._encoder = PictureEncoder(model, hardware, cache=None)
        self._last_picture: tuple[str, Size, Tensor] | None = None

    @torch.no_grad()
    def answer(
        self, picture: Location | Image.Image, question: str, min_score: float = 0.5
    ) -> Answer:
        """Only boxes that score at least `min_score` are returned."""
        check_question_text(question, "The question")
        model, device = self._model, self._hardware.device
        encoding = encode_question(model.tokenizer, question, "The question")
        tokens = pad_tokens([encoding.ids])
        ids, keep = tokens.ids.to(device), tokens.keep.to(device)
        with self._hardware.autocast():
            size, features = self._encode(picture)
            found = model.mdetr([features], model.mdetr.encode_text(ids, keep), keep, "last")
        logits = {head: values[0].cpu() for head, values in found.answer_logits.items()}
        (head,), (text,) = (
            answering_heads(found.answer_logits),
            model.answer_texts(found.answer_logits),
        )
        probability = logits[head].softmax(0).max()
        if head in ANSWER_TYPES:
            probability *= logits["type"].softmax(0).max()
        boxes = _boxes(found.grounding, size, question, encoding, min_score)
        return Answer(text, probability.item(), boxes, logits)

    def _encode(self, picture: Location | Image.Image) -> tuple[Size, Tensor]:
        """A further question on the same picture skips the backbone."""
        if isinstance(picture, Image.Image):
            picture = as_displayed(picture)
            content = repr(picture.size).encode() + picture.tobytes()
        else:
            try:
                content = Path(picture).read_bytes()
            except OSError as error:
                raise UserError(f"{picture}: {error.strerror}. Check the path.") from None
        key, last = xxhash.xxh3_128_hexdigest(content), self._last_picture
        if last is None or last[0] != key:
            if not isinstance(picture, Image.Image):
                picture = decode_picture(content, str(picture))
            pixels = evaluation_pixels(picture, self._model.mdetr.config.picture_size)
            (features,) = self._encoder([Picture(pixels.to(self._hardware.device))])
            last = self._last_picture = (key, picture.size, features)
        return last[1:]


def load(
    source: Location,
    *,
    answers: Location | None = None,
    english_model: Location | None = None,
    precision: Precision = "auto",
    device: str | torch.device | None = None,
) -> Answerer:
    """Load a run folder, a pack, or a published MDETR or xMDETR file or URL.

    A published file needs `answers`, its gqa_answer2id_by_type.json. `english_model` says where
    a pack's English model is, if it has moved.
    """
    hardware = choose_hardware(None if device is None else str(device), precision)
    options = ModelOptions(
        answers=None if answers is None else Path(answers),
        english_model=None if english_model is None else os.fspath(english_model),
    )
    return Answerer(load_model(os.fspath(source), options), hardware)


def _boxes(
    grounding: Grounding, size: Size, question: str, encoding: Encoding, min_score: float
) -> list[Box]:
    xyxy = box_convert(grounding.boxes_cxcywh[-1, 0].cpu(), "cxcywh", "xyxy").clamp(0, 1)
    in_pixels = (xyxy * torch.tensor(size * 2)).tolist()
    spans = [(start, end) for start, end in encoding.offsets]
    is_word = torch.tensor([bool(question[start:end].strip()) for start, end in spans])
    chances = grounding.token_logits[-1, 0, :, : len(spans)].cpu().softmax(-1) * is_word
    boxes = []
    for corners, score, row in zip(in_pixels, grounding.scores()[0].tolist(), chances, strict=True):
        if score >= min_score:
            named = (row >= _NAMING_SHARE * row.max()).nonzero()[:, 0].tolist()
            boxes.append(
                Box(tuple(corners), score, whole_words(question, [spans[i] for i in named]))
            )
    return sorted(boxes, key=lambda box: -box.score)
