"""The options of `predict` and `serve`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mdetr.errors import require
from xmdetr.constants import SHIPPED_PACK
from xmdetr.options.common import DeviceOptions, LoadingOptions

if TYPE_CHECKING:
    from xmdetr.asking.answerer import Answerer

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class AskingOptions(LoadingOptions, DeviceOptions):
    # Packs, run folders, hub names or published files: one for each language.
    load: tuple[str, ...] = (SHIPPED_PACK,)
    # The answer list, for a published file.
    answers: Path | None = None
    # Dictionaries that translate the answers. Default: the one that the pack trained with.
    dictionary: tuple[Path, ...] = ()
    # How many answers to give, with the runners-up.
    top: int = 3
    # The least score of a box.
    min_score: float = 0.5

    def __post_init__(self) -> None:
        require(self.load, "Give a model with --load.")
        require(self.top > 0, "--top must be at least 1.")
        require(0 <= self.min_score <= 1, "--min_score must be from 0 to 1.")
        require(
            not self.dictionary or len(self.load) == 1, "--dictionary is for one model. Load one."
        )

    def answerers(
        self, shows_boxes: bool = True, regions: Sequence[Path] = ()
    ) -> "dict[str, Answerer]":
        """By language."""
        from xmdetr.asking.answerer import Answerer
        from xmdetr.baselines.loading import load_any
        from xmdetr.engine.hardware import choose_hardware
        from xmdetr.vqa.loading import ModelLoader

        hardware, by_language = choose_hardware(self.device, self.precision), {}
        sources: dict[str, str] = {}
        for source in self.load:
            model = load_any(source, self.given_to(ModelLoader), regions)
            lang = model.lang or source
            require(
                lang not in sources,
                f"{sources.get(lang)} and {source} are both for {lang}. Load one of them.",
            )
            sources[lang], by_language[lang] = source, Answerer(model, hardware, self.dictionary)
            if shows_boxes and not model.knows_boxes:
                log.info("%s gives no boxes.", source)
        return by_language
