"""Where the publishers keep the data, and its terms."""

from pathlib import Path

from xmdetr.constants import PUBLISHED_MDETR, RESTATING_ENCODER
from xmdetr.files import PACKAGED

PICTURES_URL = "https://downloads.cs.stanford.edu/nlp/data/gqa/images.zip"
PICTURES_BYTES = 21_817_965_542
PICTURES_SHA256 = "02ce5c49c793accd5305356de9c39a50f80a7aaac193b0203de30dbbc65bde62"
ANNOTATIONS_URL = "https://zenodo.org/record/4729015/files/mdetr_annotations.tar.gz"
XGQA_URL = "https://raw.githubusercontent.com/adapter-hub/xGQA/master/data"
MUSE_URL = "https://dl.fbaipublicfiles.com/arrival/dictionaries/en-{lang}.txt"
FINEWEB = "HuggingFaceFW/fineweb-2"
OSCAR = "oscar-corpus/OSCAR-2301"

XGQA_LANGUAGES = ("en", "de", "pt", "ru", "id", "bn", "ko", "zh")
XGQA_SHOTS = (1, 5, 10, 20, 25, 48)
FINEWEB_NAMES = {
    **{"de": "deu_Latn", "pt": "por_Latn", "ru": "rus_Cyrl", "id": "ind_Latn"},
    **{"bn": "ben_Beng", "ko": "kor_Hang", "zh": "cmn_Hani"},
}
LICENCES = {
    "MDETR": "Apache-2.0 (MDETR), made from GQA",
    "GQA": "The photographers' own (Flickr, through COCO and Visual Genome)",
    "xGQA": "CC BY 4.0",
    "MUSE": "CC BY-NC 4.0 (MUSE): not for commercial use",
    FINEWEB: "ODC-By 1.0 (FineWeb-2) and Common Crawl's terms",
    OSCAR: "CC0 packaging (OSCAR); the text remains its authors'",
    "Salesforce/blip-vqa-base": "BSD-3-Clause",
    RESTATING_ENCODER: "Apache-2.0 (Reimers and Gurevych, 2020); it learnt from parallel sentences",
    "roberta-base": "MIT",
    "xlm-roberta-base": "MIT",
}


def licence_file(path: Path) -> Path:
    """One line beside a file or folder, which a pack's card repeats."""
    return Path(f"{path.absolute()}.licence")


def licence_of(source: str) -> str:
    path = Path(source)
    if (note := licence_file(path)).is_file():
        return note.read_text("utf-8-sig", "replace").strip()
    if path.is_file() and path.resolve().is_relative_to((PACKAGED / "dictionaries").resolve()):
        return "Apache-2.0; model-labelled, for an English word list from xGQA's test questions"
    if source == PUBLISHED_MDETR or path.name.startswith("finetune_gqa_"):
        return LICENCES["MDETR"]
    if path.parent.parent.name in ("fewshot", "few_shot"):
        return LICENCES["xGQA"]
    name = next((name for name in LICENCES if "/" in name and name in source), path.name)
    return LICENCES.get(name, "Not recorded")
