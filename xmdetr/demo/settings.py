"""The flags that make the real commands tiny."""

from pathlib import Path


def data_flags(world: Path) -> list[str]:
    folders = {"vg_img_path": "images", "gqa_ann_path": "annotations", "cache_dir": "cache"}
    return [part for flag, name in folders.items() for part in (f"--{flag}", str(world / name))]


def english_flags(world: Path) -> list[str]:
    return [
        *("--lang", "en", "--fresh_encoders", "--text_encoder_type", str(world / "roberta")),
        *("--backbone", "timm_test_resnet", "--picture_size", "64", "--num_queries", "4"),
        *("--hidden_dim", "64", "--nheads", "4", "--dim_feedforward", "128"),
        *("--enc_layers", "2", "--dec_layers", "2"),
    ]


def german_flags(world: Path) -> list[str]:
    return [
        *("--lang", "de", "--text_tokenizer_type", str(world / "xlm-roberta")),
        *("--code_switch_path", str(world / "en-de.txt"), "--mlm_dir", str(world / "de.txt")),
    ]
