"""A loaded model that is asked about one picture after another."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from weakref import WeakValueDictionary

import torch
import xxhash
from PIL import Image
from tokenizers import Encoding
from torch import Tensor

from mdetr.errors import UserError
from mdetr.models.mdetr import Grounding
from mdetr.pictures import Size, as_displayed, decode_picture
from xmdetr.asking.answer import Answer, Box
from xmdetr.asking.inference import Asked, respond, scored_boxes
from xmdetr.data.feature_cache import FeatureCache
from xmdetr.data.locations import dictionary_files
from xmdetr.data.records import check_question_text
from xmdetr.data.sampling import in_batches
from xmdetr.engine.hardware import Hardware
from xmdetr.engine.loader import map_tensors
from xmdetr.language.dictionary import first_translations
from xmdetr.language.orthography import whole_words
from xmdetr.language.tokens import encode_question
from xmdetr.vqa.answering_model import AnsweringModel, Choices, Preprocessing
from xmdetr.vqa.english_model import EnglishModel
from xmdetr.vqa.pictures import Picture, PictureEncoder, PictureReader

Location = str | os.PathLike[str]

_NAMING_SHARE = 0.2  # of the likeliest token's probability
_QUESTIONS_AT_ONCE = 16


class _LastPicture:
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


_BY_BASE: WeakValueDictionary[tuple[str, Preprocessing, Hardware], _LastPicture] = (
    WeakValueDictionary()
)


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
        key = (model.base.hash, model.preprocessing, hardware) if model.base else None
        shared = _BY_BASE.get(key) if key else None
        if shared:
            assert isinstance(model, EnglishModel) and isinstance(shared.model, EnglishModel)
            model.share_frozen(shared.model)
        model.requires_grad_(False).place(hardware.device, hardware.dtype)
        self._features = shared or _LastPicture(model, hardware, cache)
        if key:
            _BY_BASE[key] = self._features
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
            asked = [Asked(0, encoding, own, min_score is not None) for _, encoding, own in batch]
            with torch.no_grad(), self._hardware.autocast():
                size, features = self._features(picture)
                responses = respond(self._model, [features], asked, len(asked), max(1, top))
            for (question, encoding, _), (found, row) in zip(batch, responses, strict=True):
                (text, probability), *others = found.rankings[row]
                boxes = []
                if found.grounding and min_score is not None:
                    boxes = _boxes(found.grounding, row, size, question, encoding, min_score)
                logits = {head: values[row] for head, values in found.logits.items()}
                attention = None if found.attention is None else found.attention[row].cpu()
                translation = self._translations.get(text)
                yield Answer(text, probability, boxes, logits, translation, others, attention)

    def encoded(self, question: str, place: str) -> Encoding:
        """Raises `UserError`, which starts with `place`, if the question cannot be asked."""
        check_question_text(question, place)
        return encode_question(self._model.tokenizer, question, place)


def _boxes(
    grounding: Grounding, row: int, size: Size, question: str, encoding: Encoding, min_score: float
) -> list[Box]:
    scored = (scored_boxes(grounding, row).clamp(0, 1) * torch.tensor([*size, *size, 1])).tolist()
    spans = [(start, end) for start, end in encoding.offsets]
    is_word = torch.tensor([bool(question[start:end].strip()) for start, end in spans])
    chances = grounding.token_logits[-1, row, :, : len(spans)].cpu().softmax(-1) * is_word
    boxes = []
    for (*corners, score), own in zip(scored, chances, strict=True):
        if score >= min_score:
            named = (own >= _NAMING_SHARE * own.max()).nonzero()[:, 0].tolist()
            boxes.append(
                Box(tuple(corners), score, whole_words(question, [spans[i] for i in named]))
            )
    return sorted(boxes, key=lambda box: -box.score)
