"""The Python interface: load a model, and ask it about a picture."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from weakref import WeakValueDictionary

import torch
import xxhash
from PIL import Image
from tokenizers import Encoding
from torch import Tensor
from torchvision.ops import box_convert

from mdetr.errors import UserError
from mdetr.models.mdetr import Grounding
from mdetr.pictures import Size, as_displayed, decode_picture
from xmdetr.answer import Answer, Box
from xmdetr.any_model import load_any
from xmdetr.batches.pictures import Picture, PictureEncoder, PictureReader
from xmdetr.batches.tokens import encode_question, pad_tokens
from xmdetr.data.feature_cache import FeatureCache
from xmdetr.data.locations import dictionary_files
from xmdetr.data.records import check_question_text
from xmdetr.data.sampling import in_batches
from xmdetr.engine.hardware import Hardware, choose_hardware
from xmdetr.engine.loader import map_tensors
from xmdetr.language.dictionary import first_translations
from xmdetr.language.orthography import whole_words
from xmdetr.options import ModelOptions, Precision
from xmdetr.vqa.answering_model import AnsweringModel, Choices, Sight
from xmdetr.vqa.english_model import EnglishModel

Location = str | os.PathLike[str]

_NAMING_SHARE = 0.2  # of the likeliest token's probability
_QUESTIONS_AT_ONCE = 16


class _Viewer:
    """Remembers the last picture, so that a further question on it skips the backbone."""

    def __init__(
        self, model: AnsweringModel, hardware: Hardware, cache: FeatureCache | None
    ) -> None:
        self.model, self._device = model, hardware.device
        self._encoder = PictureEncoder(model, hardware, cache)
        self._reader = PictureReader(self._encoder)
        self._last: tuple[str, Size, Tensor] | None = None

    def __call__(self, picture: Location | Image.Image) -> tuple[Size, Tensor]:
        if isinstance(picture, Image.Image):
            if self.model.reads_stored_features:
                raise UserError(
                    "This model finds region features by name. Give the picture's path."
                )
            picture = as_displayed(picture)
            content = repr(picture.size).encode() + picture.tobytes()
        elif self.model.reads_stored_features:
            return (1, 1), self._projected(self._reader.read(Path(picture)))
        else:
            try:
                content = Path(picture).read_bytes()
            except OSError as error:
                raise UserError(f"{picture}: {error.strerror}. Check the path.") from None
        key, last = xxhash.xxh3_128_hexdigest(content), self._last
        if last is None or last[0] != key:
            shown = (
                picture
                if isinstance(picture, Image.Image)
                else decode_picture(content, str(picture))
            )
            features = self._projected(self._reader.prepare(content, lambda: shown))
            last = self._last = (key, shown.size, features)
        return last[1:]

    def _projected(self, picture: Picture) -> Tensor:
        return self._encoder([map_tensors(picture, lambda tensor: tensor.to(self._device))])[0]


_VIEWERS: WeakValueDictionary[tuple[str, Sight, Hardware], _Viewer] = WeakValueDictionary()


class Answerer:
    """Those of one English model share its frozen weights, and the last picture's features."""

    def __init__(
        self,
        model: AnsweringModel,
        hardware: Hardware,
        dictionaries: Sequence[Path] = (),
        cache: FeatureCache | None = None,
    ) -> None:
        self.lang, self._model, self._hardware = model.lang, model, hardware
        self.has_boxes = model.knows_boxes
        key = (model.base.hash, model.sight, hardware) if model.base else None
        viewer = _VIEWERS.get(key) if key else None
        if viewer:
            assert isinstance(model, EnglishModel) and isinstance(viewer.model, EnglishModel)
            model.share_frozen(viewer.model)
        model.requires_grad_(False).place(hardware.device, hardware.dtype)
        self._view = viewer or _Viewer(model, hardware, cache)
        if key:
            _VIEWERS[key] = self._view
        self._translations = model.translations
        if dictionaries or not model.translations:
            packaged = [file for file in dictionary_files((), str(self.lang)) if file.exists()]
            self._translations = first_translations(
                dictionaries or packaged, model.answers.wanted()
            )

    def answer(
        self, picture: Location | Image.Image, question: str, min_score: float = 0.5, top: int = 3
    ) -> Answer:
        """Boxes must score at least `min_score`. `top` counts the answer and its runners-up."""
        return next(self.answer_all(picture, [question], min_score, top))

    def answer_all(
        self,
        picture: Location | Image.Image,
        questions: Sequence[str],
        min_score: float | None = 0.5,
        top: int = 3,
        choices: Choices | None = None,
    ) -> Iterator[Answer]:
        """Faster than one at a time, and faster still with no boxes: `min_score=None`."""
        encodings = [self.encoded(question, "The question") for question in questions]
        rows = list(zip(questions, encodings, choices or [None] * len(questions), strict=True))
        for batch in in_batches(rows, _QUESTIONS_AT_ONCE):
            yield from self._answers(
                picture, *zip(*batch, strict=True), min_score=min_score, top=top
            )

    def encoded(self, question: str, place: str) -> Encoding:
        """Raises `UserError`, which starts with `place`, if the question cannot be asked."""
        check_question_text(question, place)
        return encode_question(self._model.tokenizer, question, place)

    @torch.no_grad()
    def _answers(
        self,
        picture: Location | Image.Image,
        questions: Sequence[str],
        encodings: Sequence[Encoding],
        choices: Choices,
        *,
        min_score: float | None,
        top: int,
    ) -> list[Answer]:
        tokens = pad_tokens([encoding.ids for encoding in encodings])
        ids, keep = tokens.ids.to(self._hardware.device), tokens.keep.to(self._hardware.device)
        with self._hardware.autocast():
            size, features = self._view(picture)
            pictures, with_boxes = [features] * len(questions), min_score is not None
            found = self._model.respond(pictures, ids, keep, choices, with_boxes, max(1, top))
        answers = []
        for row, ((text, probability), *runners_up) in enumerate(found.rankings):
            boxes = []
            if found.grounding and min_score is not None:
                boxes = _boxes(
                    found.grounding, row, size, questions[row], encodings[row], min_score
                )
            logits = {head: values[row] for head, values in found.logits.items()}
            attention = None if found.attention is None else found.attention[row].cpu()
            translation = self._translations.get(text)
            answers.append(
                Answer(text, probability, boxes, logits, translation, runners_up, attention)
            )
        return answers


def load(
    source: Location,
    *,
    answers: Location | None = None,
    english_model: Location | None = None,
    precision: Precision = "auto",
    device: str | torch.device | None = None,
) -> Answerer:
    """Load a run folder, a pack or BLIP here or on the hub, or a published file or its URL.

    A published MDETR or xMDETR file needs `answers`, its gqa_answer2id_by_type.json. BLIP answers
    within such a list, or freely without one. `english_model` says where a pack's English model
    is, if it has moved.
    """
    hardware = choose_hardware(None if device is None else str(device), precision)
    options = ModelOptions(
        answers=None if answers is None else Path(answers),
        english_model=None if english_model is None else os.fspath(english_model),
    )
    return Answerer(load_any(os.fspath(source), options), hardware)


def _boxes(
    grounding: Grounding, row: int, size: Size, question: str, encoding: Encoding, min_score: float
) -> list[Box]:
    xyxy = box_convert(grounding.boxes_cxcywh[-1, row].cpu(), "cxcywh", "xyxy").clamp(0, 1)
    in_pixels = (xyxy * torch.tensor(size * 2)).tolist()
    spans = [(start, end) for start, end in encoding.offsets]
    is_word = torch.tensor([bool(question[start:end].strip()) for start, end in spans])
    chances = grounding.token_logits[-1, row, :, : len(spans)].cpu().softmax(-1) * is_word
    boxes = []
    for corners, score, own in zip(
        in_pixels, grounding.scores()[row].tolist(), chances, strict=True
    ):
        if score >= min_score:
            named = (own >= _NAMING_SHARE * own.max()).nonzero()[:, 0].tolist()
            boxes.append(
                Box(tuple(corners), score, whole_words(question, [spans[i] for i in named]))
            )
    return sorted(boxes, key=lambda box: -box.score)
