"""The pretrained models, so that a job on a node without a network finds them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

from mdetr.config import MdetrConfig
from xmdetr.data import sources
from xmdetr.downloads import HUB_PREFIX, download_path, fetch, is_remote, is_url, model_file, probe
from xmdetr.options import ENGLISH, PUBLISHED_MDETR, PrepareOptions
from xmdetr.preparing.errand import Errand, address
from xmdetr.vqa.loading import saved_files
from xmdetr.vqa.sources import Saved, locate

_HUB_FILES = ("config.json", "tokenizer.json", "model.safetensors")


def model_url(options: PrepareOptions) -> str | None:
    source = options.load or (PUBLISHED_MDETR if options.trains and options.lang != ENGLISH else "")
    return source if is_url(source) else None


def model_errands(options: PrepareOptions) -> Iterator[Errand]:
    url = model_url(options)
    if url and not (target := download_path(url, options.cache_dir)).exists():
        served, licence = address(url, options), sources.LICENCES["MDETR"]
        licence = licence if url == PUBLISHED_MDETR else "Its publisher's"
        yield Errand(
            "The English model", probe(served).size, licence, target, partial(fetch, served, target)
        )
    saved = locate(options.load) if options.load and is_remote(options.load) and not url else None
    if isinstance(saved, Saved):
        name = saved.name.removeprefix(HUB_PREFIX).partition("@")[0]
        if errand := _hub_errand(name, saved_files(saved)):
            yield errand
    if options.trains:
        english = [MdetrConfig.text_encoder_type] if url or not options.load else []
        for name in (*english, *([options.text_tokenizer_type] * (options.lang != ENGLISH))):
            if errand := _hub_errand(name):
                yield errand


def _hub_errand(name: str, files: tuple[str, ...] = _HUB_FILES) -> Errand | None:
    if Path(name).is_dir():
        return None
    absent = [file for file in files if not isinstance(try_to_load_from_cache(name, file), str)]
    if not absent:
        return None
    try:
        size = sum(get_hf_file_metadata(hf_hub_url(name, file)).size or 0 for file in absent)
    except (OSError, ValueError):  # fetching it explains why
        size = None
    licence, folder = (
        sources.LICENCES.get(name, "See its page on the hub"),
        Path(constants.HF_HUB_CACHE),
    )
    return Errand(name, size, licence, folder, lambda: [model_file(name, file) for file in absent])
