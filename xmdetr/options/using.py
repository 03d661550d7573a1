"""The options of the commands that use a trained model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import arg

from xmdetr.options.common import (
    ARCHITECTURE,
    CommonOptions,
    ModelOptions,
    Precision,
    Switch,
    default_cache_dir,
    require,
)


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(CommonOptions):
    """Score a model, or a file of predictions, on xGQA or on your own questions."""

    # The questions' language, or 'all' for a pack or a folder of packs. Default: the model's.
    lang: str | None = None
    # The xGQA split. Default: test.
    split: Literal["dev", "test", "zero_shot"] | None = None
    # A question file, in place of --split.
    questions: Path | None = None
    # Scene graphs, which give boxes to English questions in GQA's own layout.
    scene_graphs: tuple[Path, ...] = ()
    # Bottom-up TSV files, for a baseline that trained on such.
    region_features: tuple[Path, ...] = ()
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
            self.refuse(
                (*model, "scene_graphs", "region_features", *ARCHITECTURE), "with --predictions"
            )
            require(self.questions or self.lang, "Say what was answered: --questions or --lang.")
        if not self.agreement:
            self.refuse(("english_questions",), "with --no_agreement")
        if self.lang == "all":
            self.refuse(("questions", "predictions", "scene_graphs"), "with --lang all")


@dataclass(frozen=True, kw_only=True)
class ExportOptions(ModelOptions):
    """Write a pack as a checkpoint in the published layout, and its adapter on its own."""

    # A language pack, a run folder or a hub name.
    load: str = field()
    # A new folder for checkpoint.pth and adapter/.
    output_dir: Path


@dataclass(frozen=True, kw_only=True)
class AskingOptions:
    # Packs, run folders, hub names or published files: one for each language.
    load: tuple[str, ...]
    # Where the packs' English model is, if it has moved.
    english_model: str | None = None
    # The answer list, for a published file.
    answers: Path | None = None
    # Dictionaries that translate the answers. Default: the one that the pack trained with.
    dictionary: tuple[Path, ...] = ()
    # How many answers to give, with the runners-up.
    top: int = 3
    # The least score of a box.
    min_score: float = 0.5
    # auto is bf16 where the hardware has it.
    precision: Precision = "auto"
    # cpu, cuda or cuda:N. Default: a GPU, if there is one.
    device: str | None = None
    # Holds downloads.
    cache_dir: Path = field(default_factory=default_cache_dir)

    def __post_init__(self) -> None:
        require(self.load, "Give a model with --load.")
        require(self.top > 0, "--top must be at least 1.")
        require(0 <= self.min_score <= 1, "--min_score must be from 0 to 1.")
        require(
            not self.dictionary or len(self.load) == 1, "--dictionary is for one model. Load one."
        )

    def for_model(self) -> ModelOptions:
        return ModelOptions(
            english_model=self.english_model, answers=self.answers, cache_dir=self.cache_dir
        )


@dataclass(frozen=True, kw_only=True)
class PredictOptions(AskingOptions):
    """Answer questions about pictures, and draw the boxes."""

    # Pictures. Each is asked every question.
    picture: Annotated[tuple[Path, ...], arg(aliases=["--image"])] = ()
    # Questions, each in quotes.
    question: tuple[str, ...] = ()
    # In place of those two, a JSONL file: picture, question, and optionally lang, choices and id.
    input: Path | None = None
    # The questions' language, where several packs are loaded.
    lang: str | None = None
    # Print one JSON object a question, with its boxes.
    json: Switch = False
    # Draw the boxes: into a .png or .jpg file, or into a folder.
    draw: Path | None = None
    # Bottom-up TSV files, for a baseline that trained on such.
    region_features: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        flags = [bool(self.picture), bool(self.question)]
        require(
            not any(flags) if self.input else all(flags),
            "Give --picture and --question, or else --input.",
        )


@dataclass(frozen=True, kw_only=True)
class ServeOptions(AskingOptions):
    """Open a page for asking questions in a browser."""

    # The address to listen on. The page has no password, so any but this one opens it to others.
    host: str = "127.0.0.1"
    # The port.
    port: int = 7860

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 < self.port < 65536, "--port must be from 1 to 65535.")
