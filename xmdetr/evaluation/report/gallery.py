"""Some right and some wrong answers of a result, with the model's boxes."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from markupsafe import Markup

from mdetr.errors import UserError
from xmdetr.asking.answerer import Answerer
from xmdetr.asking.figure import figure
from xmdetr.baselines.loading import load_any
from xmdetr.constants import DEFAULT_PICTURES
from xmdetr.data.feature_cache import FeatureCache
from xmdetr.data.records import Question
from xmdetr.engine.hardware import choose_hardware
from xmdetr.evaluation.report.results import Result
from xmdetr.vqa.loading import ModelLoader
from xmdetr.vqa.pictures import open_picture

log = logging.getLogger(__name__)

_SIDE = 400


@dataclass(frozen=True)
class Example:
    question: Question
    given: str
    is_right: bool
    figure: Markup


class Galleries:
    def __init__(
        self,
        *,
        gallery: int,
        vg_img_path: Path | None,
        english_model: str | None,
        device: str | None,
        cache_dir: Path,
    ) -> None:
        self._count, self._folder, self._hardware = (
            gallery,
            vg_img_path,
            choose_hardware(device, "auto"),
        )
        self._loader = ModelLoader(english_model=english_model, cache_dir=cache_dir)
        self._last: Answerer | None = None  # alive, so that the next pack shares its English model
        self._last_source: object = None

    def examples(self, result: Result, notes: list[str]) -> list[Example]:
        """A random sample. The answers are the scored ones; the model only adds its boxes."""
        usual = result.located(result.scores.picture_folder or str(DEFAULT_PICTURES))
        folder, questions = self._folder or usual, result.questions
        shuffled, chosen = Random(0).sample(questions, len(questions)), []
        for wanted in (True, False):
            chosen += [q for q in shuffled if result.right[q.id] == wanted][: self._count]
        if absent := [q.picture for q in chosen if not (folder / q.picture).is_file()]:
            raise UserError(f"{folder} lacks {absent[0]}. Give the pictures as --vg_img_path.")
        try:
            model = self._model(result)
        except UserError as error:
            model = None
            notes.append(f"The examples of {result.folder} have no boxes: {error}")
        examples = []
        for question in chosen:
            path, key = folder / question.picture, question.id
            answer = model.answer(path, question.text) if model else None
            shown = figure(open_picture(path), answer, _SIDE)
            examples.append(Example(question, result.answers[key], result.right[key], shown))
        return examples

    def _model(self, result: Result) -> Answerer | None:
        if result.model is None:
            return None
        if self._last_source == (result.model, result.scores.history):
            return self._last
        english = result.scores.english_model or self._loader.english_model
        model = load_any(result.model, replace(self._loader, english_model=english))
        if model.history != result.scores.history:  # as one on the hub can be
            raise UserError(f"{result.model} has been trained anew. Evaluate it again.")
        # With no room of its own it only reads, so the limit that a job was given stands.
        cache = FeatureCache(self._loader.cache_dir / "features", max_bytes=0)
        self._last = Answerer(model, self._hardware, cache=cache)
        self._last_source = (result.model, result.scores.history)
        return self._last
