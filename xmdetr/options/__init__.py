"""What each command can be told. The comments on fields are the text of `--help`."""

from xmdetr.options.baseline import BaselineName, BaselineOptions
from xmdetr.options.common import (
    ARCHITECTURE,
    DEFAULT_ANNOTATIONS,
    ENGLISH,
    PUBLISHED_MDETR,
    CommonOptions,
    ModelOptions,
    Precision,
    Recipe,
    Switch,
    default_cache_dir,
    require,
)
from xmdetr.options.tools import DemoOptions, PrepareOptions, ReportOptions, TranslateOptions
from xmdetr.options.train import TrainOptions
from xmdetr.options.training import (
    CaptionOptions,
    ContrastiveOptions,
    FinetuneOptions,
    QaOptions,
    TrainingOptions,
)
from xmdetr.options.using import (
    AskingOptions,
    EvaluateOptions,
    ExportOptions,
    PredictOptions,
    ServeOptions,
)
