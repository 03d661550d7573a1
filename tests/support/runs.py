"""Short runs, and what must be the same in two of them."""

from safetensors.torch import load_file

from mdetr.weights import weights_hash
from tests.support.launch import logged

EVERY_STEP = ["--log_every", 1, "--checkpoint_every", 2, "--lr", 3e-3]
SHORT_TRAINING = [
    *("--max_steps", 12, "--batch_size", 2, "--gradient_accumulation", 1, "--warmup_steps", 3),
    *("--schedule", "linear", "--eval_every", 4, "--val_size", 8, *EVERY_STEP),
]


def checkpoints(folder):
    return sorted((folder / "checkpoints").glob("step-*"))


def saved_steps(folder):
    return [int(path.stem.removeprefix("step-")) for path in checkpoints(folder)]


def outcome(folder):
    """The pack may hold an early step's weights, so the last checkpoint counts too."""
    last = load_file(checkpoints(folder)[-1])
    return {
        "metrics": [row | {"samples_per_s": None} for row in logged(folder)],
        "validation": logged(folder, "validation.jsonl"),
        "pack": weights_hash(load_file(folder / "pack/weights.safetensors")),
        "last checkpoint": weights_hash({k: v for k, v in last.items() if "best/" not in k}),
        "hidden files": sorted(path.name for path in folder.rglob(".*")),
    }


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def restating_flags(world, encoder):
    """For a tiny restater."""
    return [
        *("--recipe", "restate", "--lang", "de", "--code_switch_path", world / "en-de.txt"),
        *("--text_tokenizer_type", encoder, "--hidden_dim", 32, "--enc_layers", 1),
        *(
            "--dec_layers",
            1,
            "--batch_size",
            4,
            "--gradient_accumulation",
            2,
            "--precision",
            "fp32",
        ),
        *("--schedule", "constant", "--warmup_steps", 0),
    ]
