"""Several languages on one copy of the English model."""

from xmdetr.language.bridge import lower_layer_prefixes
from xmdetr.vqa.vqa_model import VqaModel

_TEXT = "text_encoder"
_LAYER_MATRICES = ("attention.self", "attention.output.dense", "intermediate.dense", "output.dense")


def share_frozen(model: VqaModel, placed: VqaModel) -> None:
    """Before `model` is placed, give it the frozen parts of a model with the same base."""
    own, shared = model.mdetr, placed.mdetr
    for name, stage in shared.named_children():
        if name != _TEXT:
            own.add_module(name, stage)
    differing = () if model.bridge == placed.bridge else lower_layer_prefixes(own.text_encoder)
    for number in range(own.config.text.num_hidden_layers):
        for matrix in _LAYER_MATRICES:
            if not (path := f"encoder.layer.{number}.{matrix}").startswith(differing):
                own.text_encoder.set_submodule(path, shared.text_encoder.get_submodule(path))
