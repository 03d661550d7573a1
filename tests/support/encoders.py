"""Tiny random stand-ins for the pretrained encoders."""

import json
import shutil
import string

import torch
import transformers as hf

from xmdetr.language.tokenizer import TextTokenizer

SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}
PATCHES = {"image_size": 32, "patch_size": 16, **SIZES}


def write_encoders(world, folder):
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


def write_multilingual(world, parent):
    """In its embeddings, "Heute" (in no dictionary) is the twin of "red"."""
    folder = shutil.copytree(world / "xlm-roberta", parent / "xlm-roberta")
    tokenizer = TextTokenizer(str(folder))
    sizes = json.loads((world / "roberta/config.json").read_text())
    del sizes["model_type"]
    sizes |= {"vocab_size": tokenizer.size, "type_vocab_size": 1, "max_position_embeddings": 514}
    torch.manual_seed(0)
    model = hf.XLMRobertaForMaskedLM(hf.XLMRobertaConfig(**sizes))
    table = model.roberta.embeddings.word_embeddings.weight.data
    table[tokenizer.encode("Heute").ids[1]] = table[tokenizer.encode("red").ids[1]]
    model.save_pretrained(folder)
    return folder
