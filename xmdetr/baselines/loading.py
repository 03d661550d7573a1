"""Loading a model of any kind, for what only asks it questions."""

from collections.abc import Sequence
from pathlib import Path

from mdetr.errors import require
from xmdetr.vqa.answering_model import AnsweringModel
from xmdetr.vqa.loading import ModelLoader
from xmdetr.vqa.sources import find_pack


def load_any(source: str, loader: ModelLoader, region_files: Sequence[Path] = ()) -> AnsweringModel:
    pack = find_pack(source)
    if not (pack and pack.manifest.baseline):
        require(not region_files, f"{source} reads pictures. Drop --region_features.")
        return loader.load_behind(pack) if pack and pack.manifest.restating else loader.load(source)
    from xmdetr.baselines.building import read_regions, stored_baseline  # slow to import

    model = stored_baseline(pack, read_regions(region_files))
    loader.check(model, source)
    return model
