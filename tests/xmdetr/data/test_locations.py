from pathlib import Path

import pytest

from mdetr.errors import UserError
from xmdetr.data import locations


def test_gqa_is_found_in_mdetrs_layout_before_its_own(save):
    train = save("finetune_gqa_train_balanced.json", {})
    save("train_balanced_questions.json", {})
    val = save("questions1.2/val_balanced_questions.json", {})
    graphs = save("sceneGraphs/val_sceneGraphs.json", {})
    assert locations.gqa_training_files(train.parent, "balanced") == [(train, []), (val, [graphs])]


@pytest.mark.parametrize(
    ("split", "name"),
    [
        ("dev", "fewshot/de/dev.json"),
        ("dev", "few_shot/de/dev.json"),
        ("zero_shot", "zero_shot/testdev_balanced_questions_de.json"),
    ],
)
def test_xgqa_is_found_as_it_ships(save, split, name):
    folder = save("other.json", {}).parent
    assert save(name, {}) == locations.xgqa_file(folder, "de", split)


def test_the_packaged_dictionary_gives_way_to_one_in_the_working_folder(save, monkeypatch):
    own = Path("data/fasttext/en-de.txt")
    monkeypatch.chdir(save(own, "a b").parents[2])
    assert locations.dictionary_files([], "de") == [own]
    assert locations.dictionary_files([], "ko")[0].is_file()


def test_missing_pictures_are_counted_and_named(save):
    there = save("images/1.jpg", b"")
    with pytest.raises(UserError, match=r"^2 of the pictures in q\.json .*2\.jpg.*--flag"):
        wanted = [there, there.with_name("2.jpg"), there.parent / "absent/3.jpg"]
        locations.require_pictures(wanted * 2, "q.json", "flag")
