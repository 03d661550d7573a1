import gzip
import json
from pathlib import Path

import pytest

from mdetr.errors import UserError
from xmdetr.data.captions import read_captions
from xmdetr.data.records import Caption

COCO = ("COCO_val2014_01", "COCO_train2014_02")


def read(path, split="train", english=(), pictures=None):
    return read_captions(path, "de", pictures, split, english)


def pairs(**changes):
    first = {"caption_new": "Die Tür", "caption_en": "The door", "image": "p/1.jpg", "image_id": 1}
    return [first | changes, first | {"image": "/elsewhere/2.jpg"}]


@pytest.mark.parametrize(
    "content",
    [
        pairs(),
        "\ufeff\r\n " + json.dumps(pairs()),
        pairs(caption_new=" Die\u00a0Tu\u0308r\n", image_id="1"),
        pairs(image=" p\\1.jpg"),
    ],
)
def test_pairs_as_people_save_them(save, content):
    path = save("c.JSON", content)
    pictures = (str(path.parent / "p/1.jpg"), "/elsewhere/2.jpg")
    assert read(path) == [Caption(picture, "Die Tür", "The door") for picture in pictures]


@pytest.mark.parametrize(
    "line", ["{}#0\t{}", "{}#zhm#1 {}\r\n", "{}  {}", '"{}#0"\t"{}"', "# note\n{}#0;{}\n;"]
)
def test_coco_cn_lines_as_people_save_them(save, line):
    path = save("c.txt", "\n".join(line.format(name, "一只猫, 在睡觉") for name in COCO))
    found = read(path, pictures=Path("p"))
    assert found == [Caption(f"p/{name}.jpg", "一只猫, 在睡觉", None) for name in COCO]


def test_a_coco_cn_folder_takes_its_split_pictures_and_english(save):
    names = (*COCO, "COCO_val2014_03")
    save("imageid.human-written-caption.txt", "\n".join(f"{name}#0 猫" for name in names))
    folder = save("coco-cn_train.txt", "\n".join(COCO)).parent
    save("images/val2014/COCO_val2014_01.jpg", b"")
    images = [{"id": number, "file_name": f"{name}.jpg"} for number, name in enumerate(COCO)]
    rows = [{"image_id": "0", "caption": "A cat"}, {"image_id": 1, "caption": "A kitten"}]
    english = save("en.json", {"images": images, "annotations": rows})
    assert read(folder, english=[english]) == [
        Caption(str(folder / "images/val2014/COCO_val2014_01.jpg"), "猫", "A cat"),
        Caption(str(folder / "images/COCO_train2014_02.jpg"), "猫", "A kitten"),
    ]
    save("coco-cn_train.txt", "\n".join(names))
    with pytest.raises(UserError, match="No English caption is of COCO_val2014_03"):
        read(folder, english=[english])


def test_multi30k_lines_must_pair_up(save):
    folder = save("image_splits/train.txt", "1.jpg\r\n2.jpg#0\r\n\r\n").parents[1]
    save("raw/train.en.gz", gzip.compress(b"one\ntwo\n"))
    save("raw/train.de", "eins\nzwei")
    assert read(folder)[1] == Caption(str(folder / "images/2.jpg"), "zwei", "two")
    with pytest.raises(UserError, match=r"no .*val\.txt. Check --caption_split"):
        read(folder, "val")
    save("raw/train.de", "\nzwei")
    with pytest.raises(UserError, match=r"train\.de has 1,"):
        read(folder)


@pytest.mark.parametrize(
    ("name", "content", "split", "message"),
    [
        ("c.json", [], "train", "under two pictures"),
        ("c.json", pairs(caption_en=" "), "train", "caption 1 is empty"),
        ("c.json", pairs(caption_new=None), "train", r"\[0\].caption_new"),
        ("c.json", pairs(), "val", "Drop --caption_split"),
        ("c.txt", "a#0\t猫\njust words", "train", "line 2"),
        ("c.txt", "a#0\t猫\ta remark", "train", "line 1"),
    ],
)
def test_bad_captions_are_refused_with_their_place(save, name, content, split, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read(save(name, content), split)


@pytest.mark.parametrize(
    ("name", "count"),
    [("multi30k", 3000), ("coco_cn", 500), ("coco_cn/merged_captions_coco-cn_test.json", 482)],
)
def test_real_sets_load_whole(real_data, name, count):
    assert len(read(real_data / name)) == count


def test_real_multi30k_agrees_with_its_json_form(real_data):
    shipped = read(real_data / "multi30k", "with_photos")
    assert set(shipped) == set(read(real_data / "multi30k/contrastive_de.json"))
    assert all(Path(caption.picture).is_file() for caption in shipped)


@pytest.mark.parametrize("row", ["https://x.org/a\t{}", '"HTTPS://x.org/a"\t"{}"\r', "{}.jpg\t{}"])
def test_conceptual_captions_find_their_pictures_by_row_or_path(tmp_path, row):
    (tmp_path / "images").mkdir()
    for name in ("0.jpg", "2.jpg"):
        (tmp_path / "images" / name).touch()
    (file := tmp_path / "cc.tsv").write_text(
        "\n".join(["URL\tcaption", *(row.format(n, n) for n in range(3))])
    )
    found = read_captions(file, "en", None, "train", ())
    assert [(one.picture[-5:], one.text) for one in found] == [("0.jpg", "0"), ("2.jpg", "2")]
    file.write_text("A dog\thttps://x.org/a")
    with pytest.raises(UserError, match="in that order"):
        read_captions(file, "en", None, "train", ())
