"""The models of `predict` and `serve`, by language."""

import logging

from mdetr.errors import UserError
from xmdetr.answering import Answerer
from xmdetr.any_model import load_any
from xmdetr.engine.hardware import choose_hardware
from xmdetr.options import AskingOptions

log = logging.getLogger(__name__)


def answerers(options: AskingOptions, shows_boxes: bool = True) -> dict[str, Answerer]:
    hardware, by_language = choose_hardware(options.device, options.precision), {}
    sources: dict[str, str] = {}
    for source in options.load:
        model = load_any(source, options.for_model(), getattr(options, "region_features", ()))
        lang = model.lang or source
        if lang in sources:
            raise UserError(f"{sources[lang]} and {source} are both for {lang}. Load one of them.")
        sources[lang] = source
        by_language[lang] = Answerer(model, hardware, options.dictionary)
        if shows_boxes and not model.knows_boxes:
            log.info("%s gives no boxes.", source)
    return by_language
