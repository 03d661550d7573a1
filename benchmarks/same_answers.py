"""How often default precision gives fp32's answer, for the models that `make transfer` leaves."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import tyro

from benchmarks.commands import print_table, xmdetr
from xmdetr.files import read_json, write_json


def agreement(model: Path, lang: str, data: Path, scratch: Path) -> str:
    found = []
    for precision in ("auto", "fp32"):
        xmdetr(
            *("evaluate", "--load", model, "--precision", precision, "--output_dir", scratch),
            *("--questions", data / f"annotations/fewshot/{lang}/dev.json"),
            *("--vg_img_path", data / "images"),
        )
        found.append(read_json(scratch / "predictions.json", list[dict[str, str]]))
    same = sum(one == other for one, other in zip(*found, strict=True))
    return f"{100 * same / len(found[0]):.1f}% of {len(found[0]):,}"


def main(data: Path, out: Path, lang: str = "de") -> None:
    with tempfile.TemporaryDirectory(dir=out) as name:
        scratch = Path(name)
        # Long sequences take another attention kernel, which small pictures never reach.
        large = shutil.copytree(out / "en/pack", scratch / "large")
        manifest = read_json(large / "pack.json", dict[str, Any])
        manifest["architecture"]["picture_size"] = 800
        write_json(large / "pack.json", manifest)
        models = {
            "English": (out / "en", "en"),
            "English, with 800-pixel pictures": (large, "en"),
            f"Adapted to {lang}": (out / lang, lang),
        }
        rows = [(label, agreement(*model, data, scratch)) for label, model in models.items()]
    print_table(("Model", "Same answer as in fp32"), *rows)


if __name__ == "__main__":
    tyro.cli(main)
