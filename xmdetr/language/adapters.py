"""Pfeiffer adapters. This is the only module that uses the `adapters` library."""

import logging
from pathlib import Path
from typing import Any

import adapters

ADAPTER_NAME = "lm_adapter"
DEFAULT_REDUCTION = 16

# It warns that no adapter is active while it is activating one.
logging.getLogger("adapters").setLevel(logging.ERROR)


def add_adapter(text_encoder: Any, reduction_factor: int) -> None:
    adapters.init(text_encoder)
    # The library's own references to the word table would get into files, and keep it in memory.
    text_encoder.loaded_embeddings.clear()
    text_encoder.prompt_tuning.base_model_embeddings = None
    text_encoder.add_adapter(ADAPTER_NAME, adapters.SeqBnConfig(reduction_factor=reduction_factor))
    text_encoder.set_active_adapters(ADAPTER_NAME)
    text_encoder.eval()


def is_adapter_key(key: str) -> bool:
    return f".adapters.{ADAPTER_NAME}." in key


def save_adapter(text_encoder: Any, folder: Path) -> None:
    """In both of the forms that the library's `load_adapter` reads."""
    for use_safetensors in (False, True):
        text_encoder.save_adapter(str(folder), ADAPTER_NAME, use_safetensors=use_safetensors)
