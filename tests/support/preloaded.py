"""What the process from which tests fork has imported."""

import importlib

for name in (
    "train",
    "contrastive",
    "finetune",
    "evaluate_model",
    "baseline",
    "asking",
    "prepare",
    "report",
):
    importlib.import_module(f"xmdetr.recipes.{name}")
