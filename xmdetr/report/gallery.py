"""Some right and some wrong answers of a result, with the model's boxes."""

import logging
from dataclasses import dataclass
from random import Random

from markupsafe import Markup

from mdetr.errors import UserError
from xmdetr.answering import Answerer
from xmdetr.any_model import load_any
from xmdetr.batches.pictures import open_picture
from xmdetr.data.feature_cache import FeatureCache
from xmdetr.data.records import Question
from xmdetr.engine.hardware import choose_hardware
from xmdetr.options import CommonOptions, ModelOptions, ReportOptions
from xmdetr.report.results import Result
from xmdetr.showing.figure import figure

log = logging.getLogger(__name__)

_SIDE = 400


@dataclass(frozen=True)
class Example:
    question: Question
    given: str
    is_right: bool
    figure: Markup


class Galleries:
    def __init__(self, options: ReportOptions) -> None:
        self._options, self._hardware = options, choose_hardware(options.device, "auto")
        self._last: Answerer | None = None  # alive, so that the next pack shares its English model
        self._last_source: object = None

    def examples(self, result: Result, notes: list[str]) -> list[Example]:
        """A random sample. The answers are the scored ones; the model only adds its boxes."""
        usual = result.located(result.scores.picture_folder or str(CommonOptions.vg_img_path))
        folder, questions = self._options.vg_img_path or usual, result.questions
        shuffled, chosen = Random(0).sample(questions, len(questions)), []
        for wanted in (True, False):
            chosen += [q for q in shuffled if result.right[q.id] == wanted][: self._options.gallery]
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
        options = self._options
        finding = ModelOptions(english_model=options.english_model, cache_dir=options.cache_dir)
        model = load_any(result.model, finding)
        if model.history != result.scores.history:  # as one on the hub can be
            raise UserError(f"{result.model} has been trained anew. Evaluate it again.")
        # With no room of its own it only reads, so the limit that a job was given stands.
        cache = FeatureCache(options.cache_dir / "features", max_bytes=0)
        self._last = Answerer(model, self._hardware, cache=cache)
        self._last_source = (result.model, result.scores.history)
        return self._last
