"""A tiny random BLIP, saved as the published one is."""

import json
import string

import torch
import transformers as hf
from tokenizers import BertWordPieceTokenizer

from tests.support.encoders import SIZES
from xmdetr.data.question_files import read_questions
from xmdetr.language.orthography import WORD

SIDE = 32
COLOURS = {"image_mean": [0.48, 0.46, 0.41], "image_std": [0.27, 0.26, 0.28]}


def write_blip(world, folder):
    questions = read_questions(world / "annotations/fewshot/en/dev.json")
    words = {word.lower() for q in questions for word in WORD.findall(f"{q.text} {q.answer}")}
    letters = string.ascii_lowercase + "?"
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = dict.fromkeys([*special, *letters, *(f"##{x}" for x in letters), *sorted(words)])
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = BertWordPieceTokenizer({piece: number for number, piece in enumerate(pieces)})
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "preprocessor_config.json").write_text(json.dumps(COLOURS))
    ids = {"vocab_size": len(pieces) + 2, "bos_token_id": len(pieces), "sep_token_id": 3}
    vision = SIZES | {"image_size": SIDE, "patch_size": 8}
    torch.manual_seed(0)
    model = hf.BlipForQuestionAnswering(
        hf.BlipConfig(text_config=SIZES | ids, vision_config=vision)
    )
    for weight in model.parameters():  # large enough that answers depend on the input
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=0.3 if weight.ndim == 2 else 0.05)
    model.save_pretrained(folder)
    return folder
