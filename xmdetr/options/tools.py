"""The options of the commands that fetch data, or work on files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tyro.conf import Positional

from xmdetr.options.common import (
    CommonOptions,
    Precision,
    Switch,
    default_cache_dir,
    refuse,
    require,
    require_language_code,
)


@dataclass(frozen=True, kw_only=True)
class DemoOptions:
    """Train a tiny English model on drawn scenes and teach it German. Nothing is downloaded."""

    # Where the scenes and runs go. Default: a new folder under runs/.
    output_dir: Path | None = None


@dataclass(frozen=True, kw_only=True)
class PrepareOptions:
    """Fetch the data that a job needs, into the places where the other commands look."""

    # The language.
    lang: str
    # What will be run. Training also gets what finetuning and evaluation need.
    job: Literal["train", "picture-free", "finetune", "evaluate"] = "train"
    # The model that the job will load. Default: for training, the published MDETR.
    load: str | None = None
    # Where text comes from. OSCAR is gated: ask for access, then run `hf auth login`.
    text: Literal["fineweb-2", "oscar", "none"] = "fineweb-2"
    # That source's name for the language, such as swh_Latn. Known for xGQA's languages.
    text_name: str | None = None
    # The most text to keep, in MB.
    text_mb: float = 500
    # The new language's tokenizer and multilingual model, on the hub or in a folder.
    text_tokenizer_type: str = "xlm-roberta-base"
    # A server that has each https://HOST/PATH as MIRROR/HOST/PATH.
    mirror: str | None = None
    # Only say what would be fetched.
    dry_run: Switch = False
    # Do not ask before fetching. It asks only at a terminal.
    yes: Switch = False
    # A JSON file of options, of which the paths below are used.
    dataset_config: Path = CommonOptions.dataset_config
    # The folder of pictures.
    vg_img_path: Path = CommonOptions.vg_img_path
    # The folder of annotations.
    gqa_ann_path: Path = CommonOptions.gqa_ann_path
    # Holds downloaded models and question tables.
    cache_dir: Path = field(default_factory=default_cache_dir)

    def __post_init__(self) -> None:
        require_language_code(self.lang)
        require(0 < self.text_mb < float("inf"), "--text_mb must be above 0.")
        if not self.trains:
            refuse(self, ("text", "text_name", "text_mb", "text_tokenizer_type"), "on this --job")
        require(
            self.mirror is None or self.mirror.startswith(("http://", "https://")),
            "--mirror must start with http:// or https://.",
        )

    @property
    def trains(self) -> bool:
        return self.job in ("train", "picture-free")


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    """Write one HTML page of tables, curves and examples about some runs."""

    # Runs, sweeps or results. Their subfolders are searched too.
    runs: Positional[tuple[Path, ...]]
    # The page.
    output: Path = Path("report.html")
    # A folder that also gets the page's tables, as Markdown, CSV and LaTeX files.
    tables: Path | None = None
    # Two runs or folders of results, to compare question by question. Default: the two best.
    compare: tuple[Path, Path] | None = None
    # Right answers to show for each language, and as many wrong ones. 0 loads no model.
    gallery: int = 4
    # The folder of pictures. Default: where they were for `evaluate`.
    vg_img_path: Path | None = None
    # Where the packs' English model is, if it has moved.
    english_model: str | None = None
    # cpu, cuda or cuda:N, for the galleries' boxes. Default: a GPU, if there is one.
    device: str | None = None
    # Holds downloads and picture features.
    cache_dir: Path = field(default_factory=default_cache_dir)

    def __post_init__(self) -> None:
        require(self.runs, "Name the runs to report on, as in `xmdetr report runs`.")
        require(0 <= self.gallery <= 100, "--gallery must be from 0 to 100.")


@dataclass(frozen=True, kw_only=True)
class TranslateOptions:
    """Translate a question or caption file, for translate-train and translate-test baselines."""

    # A sequence-to-sequence model on the hub or in a folder: Marian, mBART-50, NLLB or T5.
    model: str
    # The language to write, as xGQA names it or as the model does, such as deu_Latn.
    lang: str
    # The language of the input, named likewise.
    source_lang: str = "en"
    # A question file of any layout. The output is in GQA's.
    questions: Path | None = None
    # A caption file or folder, in place of --questions. The output is a JSON list of pairs.
    captions: Path | None = None
    # The captions' pictures. Default: beside the captions.
    caption_img_path: Path | None = None
    # The file to write. Running again with the same one resumes.
    output: Path
    # Put before each text. Default: T5's own for these languages.
    prefix: str | None = None
    # Texts at once.
    batch_size: int = 64
    # Beams to search. 1 is greedy.
    beams: int = 1
    # auto is bf16 where the hardware has it.
    precision: Precision = "auto"
    # cpu, cuda or cuda:N. Default: a GPU, if there is one.
    device: str | None = None

    def __post_init__(self) -> None:
        require(bool(self.questions) != bool(self.captions), "Give --questions or --captions.")
        require(self.batch_size > 0 and self.beams > 0, "--batch_size and --beams must be above 0.")
        require_language_code(self.lang)
        require(self.lang != self.source_lang, "--lang and --source_lang must differ.")
        if not self.captions:
            refuse(self, ("caption_img_path",), "without --captions")
