"""Tiny random stand-ins for the pretrained encoders."""

import json
import shutil
import string

import pytest
import torch
import transformers as hf

SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}
PATCHES = {"image_size": 32, "patch_size": 16, **SIZES}


@pytest.fixture(scope="session")
def encoders(world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoders")
    torch.manual_seed(0)
    hf.ViTForImageClassification(hf.ViTConfig(**PATCHES)).save_pretrained(folder / "vit")
    clip = hf.CLIPConfig(text_config=SIZES | {"vocab_size": 9}, vision_config=PATCHES)
    hf.CLIPModel(clip).save_pretrained(folder / "clip")
    for name in ("vit", "clip"):
        colours = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
        (folder / name / "preprocessor_config.json").write_text(json.dumps(colours))

    letters = string.ascii_lowercase + string.digits + "?"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{x}" for x in letters)]
    (folder / "vocab.txt").write_text("\n".join([*pieces, "what", "is", "the", "color", "shape"]))
    hf.BertTokenizerFast(str(folder / "vocab.txt")).save_pretrained(folder / "bert")
    hf.BertForMaskedLM(hf.BertConfig(vocab_size=len(pieces) + 5, **SIZES)).save_pretrained(
        folder / "bert"
    )

    roberta = shutil.copytree(world / "roberta", folder / "roberta")
    config = hf.RobertaConfig.from_pretrained(
        roberta, type_vocab_size=1, max_position_embeddings=514
    )
    hf.RobertaModel(config).save_pretrained(roberta)
    return folder


@pytest.fixture(scope="session")
def baseline(encoders):
    """The command for a tiny one, up to its data."""

    def command(name, backbone="vit"):
        roberta, narrow = ["--text_encoder_type", encoders / "roberta"], ["--hidden_dim", 48]
        own = {
            "visualbert": ["--text_encoder_type", encoders / "bert", "--layers", 1],
            "late-fusion": [*roberta, *narrow],
            "cross-attention": [*roberta, *narrow, "--nheads", 2, "--layers", 1],
            "transformer": [*narrow, "--nheads", 2, "--layers", 1],
        }
        eyes = ["--backbone", encoders / backbone, "--picture_size", 32] if backbone else []
        return ["baseline", name, *eyes, *own.get(name, narrow), "--lr", 1e-2, "--dropout", 0]

    return command
