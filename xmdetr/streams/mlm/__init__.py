"""Masked language modelling on the language's own text."""

from collections.abc import Iterable

from xmdetr.data.corpus import Corpus
from xmdetr.engine.stream import Stream
from xmdetr.streams.builder import Builder
from xmdetr.streams.job import Job
from xmdetr.streams.mlm.batches import MaskedTextSource, Masker
from xmdetr.streams.mlm.objective import MlmObjective
from xmdetr.vqa.english_model import EnglishModel


class MaskedText(Builder):
    parts = ("lm_head",)

    def __init__(self, job: Job, *, corpus: Corpus) -> None:
        self._job, self._corpus = job, corpus

    def texts(self) -> Iterable[str]:
        return self._corpus.distinct_words()

    def stream(self, model: EnglishModel) -> Stream:
        masker = Masker(model.tokenizer, model.embedding.row_of_token, self._job)
        return Stream("mlm", MaskedTextSource(self._corpus, masker, self._job), MlmObjective(model))
