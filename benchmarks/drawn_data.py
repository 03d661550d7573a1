"""Made-up inputs of the real ones' sizes and layouts, for a machine with no data or network."""

import string
from itertools import accumulate, islice, product
from pathlib import Path
from random import Random

from tests.reference.synthetic_checkpoint import draw_image
from xmdetr.demo import text_models
from xmdetr.files import write_json

ANSWER_SIZES = {"obj": 3, "attr": 403, "rel": 1594, "global": 111, "cat": 678}
_WORDS = ["".join(word) for word in islice(product(string.ascii_lowercase, repeat=4), 249_000)]
_ENGLISH, _GERMAN = _WORDS[:2000], _WORDS[2000:22_000]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_GERMAN) + 1)))
_PHOTO_SIZES = ((640, 480), (640, 427), (480, 640), (500, 375))
_QUESTIONS_A_PICTURE = 30


def draw_data(folder: Path) -> None:
    """The files that the benchmarks read from real data, and two stand-in tokenizers."""
    random = Random(0)

    def sentence(words: list[str], longest: int) -> str:
        weights, length = _ZIPF[: len(words)], random.randint(longest // 3, longest)
        return " ".join(random.choices(words, cum_weights=weights, k=length))

    def write_questions(name: str, words: list[str], pictures: range) -> None:
        entries = {
            f"{picture}-{number}": {
                "question": sentence(words, 18),
                "imageId": f"n{picture}",
                "answer": "0",
                "types": {"semantic": random.choice(list(ANSWER_SIZES))},
            }
            for picture, number in product(pictures, range(_QUESTIONS_A_PICTURE))
        }
        write_json(folder / "annotations" / name, entries)

    def write_lines(name: str, lines: list[str]) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("\n".join(lines), "utf-8")

    write_questions("finetune_gqa_train_balanced.json", _ENGLISH, range(60))
    write_questions("fewshot/de/train_48.json", _GERMAN, range(48))
    write_questions("fewshot/de/dev.json", _GERMAN, range(60, 110))
    answers = {
        f"answer_{head}": {str(n): n for n in range(size - 1)} | {"unknown": size - 1}
        for head, size in ANSWER_SIZES.items()
    }
    write_json(folder / "annotations/gqa_answer2id_by_type.json", answers)
    (folder / "images").mkdir()
    for number in range(110):
        draw_image(*random.choice(_PHOTO_SIZES), number).save(folder / f"images/n{number}.jpg")
    write_lines("text/de.txt", [sentence(_GERMAN, 20) for _ in range(30_000)])
    write_lines("dictionaries/en-de.txt", [f"{w}\t{random.choice(_GERMAN)}" for w in _ENGLISH])
    for lang, words in (("en", _ENGLISH), ("de", _GERMAN)):
        write_lines(f"multi30k/raw/val.{lang}", [sentence(words, 26) for _ in range(1000)])
    text_models.write_english_encoder(folder / "roberta", _ENGLISH)
    text_models.write_multilingual_tokenizer(folder / "xlm-roberta", _WORDS)
