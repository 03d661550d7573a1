"""A baseline's shape, as its pack stores it."""

from msgspec import Struct

from xmdetr.constants import BaselineName


class BaselineConfig(Struct, frozen=True, kw_only=True):
    name: BaselineName
    backbone: str | None  # None if it reads region features
    region_width: int = 0
    picture_size: int
    grid: int
    text_encoder_type: str | None
    max_tokens: int
    hidden_dim: int
    nheads: int
    layers: int
    picture_as_state: bool
    multi_label: bool
    multiple_choice: bool
    frozen_hash: str = ""  # of the pretrained weights, which the pack leaves out
