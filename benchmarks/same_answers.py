"""How often default precision gives fp32's answer, for the models that `make transfer` leaves."""

import tempfile
from pathlib import Path

import tyro

from benchmarks.commands import print_table, xmdetr
from benchmarks.transfer import BLIP
from xmdetr.files import read_json


def agreement(model: Path | str, lang: str, data: Path, scratch: Path) -> str:
    found = []
    for precision in ("auto", "fp32"):
        xmdetr(
            *("evaluate", "--load", model, "--precision", precision, "--output_dir", scratch),
            *("--questions", data / f"annotations/fewshot/{lang}/dev.json"),
            *("--vg_img_path", data / "images", "--gqa_ann_path", data / "annotations"),
        )
        found.append(read_json(scratch / "predictions.json", list[dict[str, str]]))
    same = sum(one == other for one, other in zip(*found, strict=True))
    return f"{100 * same / len(found[0]):.1f}% of {len(found[0]):,}"


def main(data: Path, out: Path, lang: str = "de") -> None:
    with tempfile.TemporaryDirectory(dir=out) as name:
        models: dict[str, tuple[Path | str, str]] = {
            "BLIP": (BLIP, "en"),
            f"BLIP, adapted to {lang}": (out / "bridge" / lang, lang),
        }
        rows = [(label, agreement(*model, data, Path(name))) for label, model in models.items()]
    print_table(("Model", "Same answer as in fp32"), *rows)


if __name__ == "__main__":
    tyro.cli(main)
