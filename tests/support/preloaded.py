"""What the process from which tests fork has imported."""

import importlib

for name in (
    *("api", "cli", "recipes.teaching", "recipes.bridge", "recipes.english", "recipes.comparison"),
    *("evaluation.all_languages", "evaluation.report.page", "data.fetch.text"),
):
    importlib.import_module(f"xmdetr.{name}")
