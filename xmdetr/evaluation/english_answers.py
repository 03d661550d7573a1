"""The English model's answers to the English questions, worked out once for all languages."""

import logging
from collections.abc import Sequence
from importlib.metadata import version

from xmdetr.batches.pictures import PictureEncoder, feature_cache
from xmdetr.data.answers import AnswerList
from xmdetr.data.records import Question
from xmdetr.engine.ranks import Ranks
from xmdetr.evaluation.predict import predict
from xmdetr.files import read_json, write_json
from xmdetr.options import EvaluateOptions
from xmdetr.stored import identity
from xmdetr.stored.manifest import Base
from xmdetr.vqa.loading import load_english_of

log = logging.getLogger(__name__)


def english_answers(
    base: Base,
    answers: AnswerList,
    questions: Sequence[Question],
    options: EvaluateOptions,
    ranks: Ranks,
) -> dict[str, str] | None:
    """None if the model came from a published xMDETR file, which names no English model."""
    model = None
    if not base.is_english:
        model = load_english_of(base, answers, options)
        if model is None:
            log.info("Agreement needs the English model. Give it as --english_model.")
            return None
        assert model.base is not None
        base = model.base
    asked = [Question(question.id, question.picture, question.text) for question in questions]
    pictures = identity.of_files(
        *sorted({options.vg_img_path / question.picture for question in asked})
    )
    how = (str(ranks.hardware.dtype), ranks.hardware.device.type, options.batch_size)
    key = identity.of_value(version("xmdetr"), base.hash, answers.by_head, asked, pictures, how)
    path = options.cache_dir / "english" / f"{key}.json"
    if ranks.on_first(path.exists):
        return ranks.on_first(lambda: read_json(path, dict[str, str]))
    log.info("Asking the English model too, for agreement. --no_agreement skips this.")
    model = model or load_english_of(base, answers, options)
    assert model is not None
    model.requires_grad_(False).place(ranks.hardware.device, ranks.hardware.dtype)
    encoder = PictureEncoder(model, ranks.hardware, feature_cache(options))
    found = predict(encoder, asked, options.vg_img_path, options.batch_size, ranks).answers
    ranks.on_first(lambda: write_json(path, found, indent=None))
    return found
