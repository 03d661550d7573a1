"""The demo's inputs, written in the same layouts as the real ones."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

from xmdetr.demo import scenes, text_models, wording
from xmdetr.files import write_json
from xmdetr.language.orthography import WORD, capitalised

SHOTS = 25

Scene = tuple[str, list[scenes.Thing], list[wording.Asked]]  # the first is its picture's id


def write_world(folder: Path, num_training: int, num_held_out: int) -> None:
    """Every split has scenes of its own. German questions occur only in xGQA's splits."""
    random, annotations = Random(0), folder / "annotations"
    drawn = _draw_scenes(folder / "images", random)

    def take(number: int) -> list[Scene]:
        return [next(drawn) for _ in range(number)]

    training = take(num_training)
    for split, part in (("train", training), ("val", take(num_held_out))):
        write_json(annotations / f"finetune_gqa_{split}_balanced.json", _mdetr_layout(part), None)
    for split, size in ((f"train_{SHOTS}", SHOTS), ("dev", num_held_out), ("test", num_held_out)):
        part = take(size)
        for lang in ("en", "de"):
            write_json(annotations / "fewshot" / lang / f"{split}.json", _gqa_layout(part, lang))

    described = [(name, wording.captions_of(things)) for name, things, _ in take(num_held_out)]
    pairs = [
        {"caption_new": texts["de"], "caption_en": texts["en"], "image": f"images/{name}.jpg"}
        for name, texts in described
    ]
    write_json(folder / "captions.json", pairs)
    sentences = [wording.german_sentence(random) for _ in range(num_training)]
    (folder / "de.txt").write_text("\n".join(sentences), "utf-8")
    entries = [f"{word}\t{one}" for word, senses in wording.DICTIONARY.items() for one in senses]
    (folder / "en-de.txt").write_text("\n".join(entries), "utf-8")

    english = [asked.texts["en"] for _, _, questions in training for asked in questions]
    english += [texts["en"] for _, texts in described]
    german = [*sentences, *entries, *map(capitalised, WORD.findall(" ".join(entries)))]
    text_models.write_english_encoder(folder / "roberta", WORD.findall(" ".join(english)))
    both = WORD.findall(" ".join([*english, *german]))
    text_models.write_multilingual_tokenizer(folder / "xlm-roberta", both)


def _draw_scenes(folder: Path, random: Random) -> Iterator[Scene]:
    folder.mkdir(parents=True, exist_ok=True)
    for number in count():
        things = scenes.random_scene(random)
        scenes.draw(things).save(folder / f"scene{number}.jpg", quality=95)
        yield f"scene{number}", things, wording.questions_about(things, random)


def _mdetr_layout(part: list[Scene]) -> dict[str, Any]:
    rows: list[dict[str, Any]] = []
    boxes = []
    for name, _, questions in part:
        for number, asked in enumerate(questions):
            text = asked.texts["en"]
            if asked.thing:
                start = text.index(asked.naming)
                spans = [(start, start + len(asked.naming))]
                boxes.append(
                    {"image_id": len(rows), "bbox": asked.thing.xywh, "tokens_positive": spans}
                )
            picture = {"file_name": f"{name}.jpg", "width": scenes.SIZE, "height": scenes.SIZE}
            label = {"answer": asked.answer, "question_type": asked.semantic}
            rows.append(
                {"id": len(rows), "questionId": f"{name}-{number}", "caption": text}
                | picture
                | label
            )
    return {"images": rows, "annotations": boxes}


def _gqa_layout(part: list[Scene], lang: str) -> dict[str, Any]:
    return {
        f"{name}-{number}": {
            "question": asked.texts[lang],
            "imageId": name,
            "answer": asked.answer,
            "types": {"semantic": asked.semantic, "structural": asked.structural},
        }
        for name, _, questions in part
        for number, asked in enumerate(questions)
    }
