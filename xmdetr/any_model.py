"""Loading a model of any kind, for the commands that only ask it questions."""

from collections.abc import Sequence
from pathlib import Path

from mdetr.errors import UserError
from xmdetr.options import ARCHITECTURE, CommonOptions, ModelOptions
from xmdetr.vqa.answering_model import AnsweringModel
from xmdetr.vqa.loading import load_model
from xmdetr.vqa.sources import find_pack


def load_any(
    source: str, options: ModelOptions, region_files: Sequence[Path] = ()
) -> AnsweringModel:
    pack = find_pack(source)
    if not (pack and pack.manifest.baseline):
        if region_files:
            raise UserError(f"{source} reads pictures. Drop --region_features.")
        return load_model(source, options)
    from xmdetr.baselines.building import read_regions, stored_baseline  # slow to import

    if isinstance(options, CommonOptions):
        restating = ("text_tokenizer_type", "reduction_factor", "split_qa_heads", "unified_qa_head")
        options.refuse((*ARCHITECTURE, *restating, "answers", "english_model"), "on a baseline")
    return stored_baseline(pack, read_regions(region_files))
