"""The demo's world in the publishers' own layouts, for `prepare --mirror`."""

import io
import json
import tarfile
import zipfile
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq

from xmdetr.constants import PUBLISHED_MDETR
from xmdetr.data import sources

FINEWEB = f"/huggingface.co/datasets/{sources.FINEWEB}/resolve/main/data"
OSCAR = f"/huggingface.co/datasets/{sources.OSCAR}/resolve/main"


def mirrored(url):
    return url.removeprefix("https:/")


def published_files(world, exported):
    """`exported` is an English model from `xmdetr export`."""
    annotations, lines = world / "annotations", (world / "de.txt").read_text("utf-8").splitlines()
    files = {mirrored(PUBLISHED_MDETR): (exported / "checkpoint.pth").read_bytes()}
    xgqa = mirrored(sources.XGQA_URL)
    for lang in ("en", "de"):
        splits = {f.stem: f.read_bytes() for f in (annotations / "fewshot" / lang).iterdir()}
        for name in ("dev", "test", *(f"train_{count}" for count in sources.XGQA_SHOTS)):
            files[f"{xgqa}/few_shot/{lang}/{name}.json"] = splits.get(name, splits["train_25"])
        everything = {k: v for split in splits.values() for k, v in json.loads(split).items()}
        files[f"{xgqa}/zero_shot/testdev_balanced_questions_{lang}.json"] = json.dumps(
            everything
        ).encode()

    members = {
        f"OpenSource/{f.name}": f.read_bytes()
        for f in (*annotations.glob("*.json"), *exported.glob("*.json"))
    }
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, data in (
            members | {"OpenSource/final_flickr.json": b"{}", "../out.json": b"{}"}
        ).items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    files[mirrored(sources.ANNOTATIONS_URL)] = content.getvalue()

    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("images/unasked.jpg", Random(0).randbytes(3_000_000))
        for picture in sorted((world / "images").iterdir()):
            archive.write(picture, f"images/{picture.name}")
        archive.writestr("../out.jpg", b"")
    files[mirrored(sources.PICTURES_URL)] = content.getvalue()

    table = pa.table({"text": lines, "url": [Random(n).randbytes(8000) for n in range(len(lines))]})
    pq.write_table(table, content := io.BytesIO(), row_group_size=50)
    files[f"{FINEWEB}/deu_Latn/train/000_00000.parquet"] = content.getvalue()
    documents = "\n".join(json.dumps({"content": line}) for line in lines).encode()
    files[f"{OSCAR}/de_meta/de_meta_part_1.jsonl.zst"] = pa.compress(
        documents, "zstd", asbytes=True
    )
    return files
