"""A dictionary as people keep it trains the model that the clean one trains."""

from pathlib import Path

from tests.support.launch import logged, run
from xmdetr.demo.settings import german_flags


def test_every_untidiness_at_once_gives_the_clean_files_losses(world, adapt, tmp_path):
    flags = german_flags(world)
    clean = flags[flags.index("--code_switch_path") + 1]
    rows = [line.split("\t") for line in Path(clean).read_text("utf-8").splitlines()]
    senses = {english: [new for word, new in rows if word == english] for english, _ in rows}
    senses["red"] += ["rötlich", "knallrot"]
    words = list(senses)

    def wide(word):
        return "".join(chr(ord(letter) + 0xFEE0) if letter.isalpha() else letter for letter in word)

    def part(number, line):
        return "".join(f"{line(word, senses[word])}\n" for word in words[number : number + 4])

    texts = {
        "clean": "".join(f"{word}\t{new}\n" for word in words for new in senses[word]),
        "1": "My word list\n" + part(0, lambda word, new: f"{word}. = {', '.join(new)}"),
        "2": part(4, lambda word, new: f"{wide(word)}\t{' / '.join(new)} 0.93"),
        "3": "English,German,Notes\n"
        + part(8, lambda word, new: f'{word},{"; ".join(new)},"seen\nis, often"'),
        "4": "".join(f"{word}\t{', '.join(senses[word])}\n" for word in words[12:])
        + f"the circle\t\nit is red\t{'ein langer Satz ' * 20}\n",
    }
    for name, text in texts.items():
        (tmp_path / f"{name}.txt").write_text(text, "utf-8")
    results = []
    for names in (["clean"], "1234"):
        folder, files = tmp_path / f"run-{names[0]}", [tmp_path / f"{name}.txt" for name in names]
        printed = run(
            *(*adapt, "--code_switch_path", *files, "--max_steps", 2, "--batch_size", 4),
            *("--log_every", 1, "--eval_every", 0, "--output_dir", folder),
        )
        losses = [row["loss"] for row in logged(folder)]
        results.append((losses, (folder / "pack/translations.json").read_text("utf-8")))
    assert results[0] == results[1] and "4.txt: left out 2 " in printed
