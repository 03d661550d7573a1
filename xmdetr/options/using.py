"""The options of the commands that use a trained model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from xmdetr.options.common import ARCHITECTURE, CommonOptions, ModelOptions, Switch, require


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(CommonOptions):
    """Score a model, or a file of predictions, on xGQA or on your own questions."""

    # The questions' language, or 'all' for a folder of packs. Default: the model's.
    lang: str | None = None
    # The xGQA split. Default: test.
    split: Literal["dev", "test", "zero_shot"] | None = None
    # A question file, in place of --split.
    questions: Path | None = None
    # Scene graphs, which give boxes to English questions in GQA's own layout.
    scene_graphs: tuple[Path, ...] = ()
    # Only score these predictions. No model or picture is needed.
    predictions: Path | None = None
    # The English originals of --questions, for agreement with the English model.
    english_questions: Path | None = None
    # Compare with the English model's answers, where the English questions are at hand.
    agreement: bool = True
    # Score questions even if the model trained on their pictures.
    allow_seen_pictures: Switch = False
    # Where results go. Default: eval/ in the run folder, else under results/.
    output_dir: Path | None = None
    # What this command does. Only 'yes' is accepted.
    eval: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.eval, "This command only evaluates. Drop --no_eval.")
        require(bool(self.load) != bool(self.predictions), "Give --load or --predictions.")
        require(not (self.split and self.questions), "Give --split or --questions, not both.")
        if self.predictions:
            model = ("english_model", "answers", "english_questions", "allow_seen_pictures")
            self.refuse((*model, "scene_graphs", *ARCHITECTURE), "with --predictions")
            require(self.questions or self.lang, "Say what was answered: --questions or --lang.")
        if not self.agreement:
            self.refuse(("english_questions",), "with --no_agreement")
        if self.lang == "all":
            self.refuse(("questions", "predictions", "scene_graphs"), "with --lang all")


@dataclass(frozen=True, kw_only=True)
class ExportOptions(ModelOptions):
    """Write a pack as a checkpoint in the published layout, and its adapter on its own."""

    # A language pack or a run folder.
    load: str
    # A new folder for checkpoint.pth and adapter/.
    output_dir: Path
