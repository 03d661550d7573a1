"""Choosing weights by their answers to held-out questions."""

from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from xmdetr.asking.inference import predict
from xmdetr.data.records import Question, picture_id
from xmdetr.engine.stream import Validation
from xmdetr.evaluation.scores import Answers, match_rate, true_answers
from xmdetr.streams.job import Job
from xmdetr.vqa.answering_model import AnsweringModel
from xmdetr.vqa.pictures import PictureEncoder


def answer_validation(
    model: AnsweringModel,
    questions: Sequence[Question],
    job: Job,
    originals: tuple[AnsweringModel, Sequence[Question]] | None = None,
) -> Validation:
    """Chooses by accuracy, or by agreement if given the English model and its questions."""

    def answers(answerer: AnsweringModel, asked: Sequence[Question]) -> dict[str, str]:
        encoder = PictureEncoder(answerer, job.ranks.hardware, job.cache)
        unboxed = [replace(question, boxes=None) for question in asked]
        return predict(encoder, unboxed, job.vg_img_path, job.batch_size, job.ranks).answers

    @cache
    def wanted() -> dict[str, Answers]:
        english = {"agreement": answers(*originals)} if originals else {}
        return {**english, "accuracy": true_answers(questions)}

    def run() -> dict[str, float]:
        found = answers(model, questions)
        return {name: match_rate(questions, found, right) for name, right in wanted().items()}

    pictures = sorted({question.picture for question in questions})
    job.validation_pictures |= set(map(picture_id, pictures))
    paths = [job.vg_img_path / picture for picture in pictures if not model.reads_stored_features]
    read = {"validation pictures": job.picture_ids(paths).of()}
    return Validation(run, "agreement" if originals else "accuracy", inputs=read)
