"""A pack's README.md, which the Hugging Face hub shows as its model card."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from mdetr.errors import UserError
from xmdetr.files import written_whole
from xmdetr.markup import markdown_row, markdown_table, markdown_text
from xmdetr.stored.manifest import Manifest
from xmdetr.stored.results import CHOSEN_ON_THESE

CARD = "README.md"
_SCORES = re.compile(r"(?<=<!-- scores -->\n)(.*?)(?=\n<!-- end of scores -->)", re.DOTALL)
_ANSWERS = "It answers questions about pictures from a fixed list of English answers"
_RESTATES = "It restates a question in English for any English model, BLIP by default"
_SCORE_COLUMNS = ("Questions", "Count", "Accuracy (95% interval)", "Agreement with English")


def card_text(manifest: Manifest, base: str | None) -> str:
    history, restating = manifest.history, manifest.restating
    languages = restating.languages if restating else [str(manifest.lang)]
    stages = [
        (
            f"{stage['command']} {stage.get('name') or stage.get('recipe') or ''}".strip(),
            stage["lang"],
            stage["steps"],
            stage["seed"],
        )
        for stage in history
    ]
    sources = dict.fromkeys(
        (one["what"], one["name"], one["licence"]) for s in history for one in s.get("data", ())
    )
    needs = f" It needs the English model {markdown_text(base)}." if base else ""
    does = _RESTATES if restating else _ANSWERS
    return f"""---
language: {json.dumps(languages)}
library_name: xmdetr
pipeline_tag: visual-question-answering
---

# An xMDETR pack for {", ".join(f"`{lang}`" for lang in languages)}

{does}, and can be wrong with
high confidence.{needs}

```
xmdetr predict --load THIS_PACK --picture photo.jpg --question "..."
```

## Training

{markdown_table([("Stage", "Language", "Steps", "Seed"), *stages])}

## Data and licences

Check these terms before you share or use the pack.

{markdown_table([("What", "Name", "Licence"), *sources])}

## Scores

`xmdetr evaluate` adds a row for each set of questions.

<!-- scores -->
{markdown_table([_SCORE_COLUMNS])}
<!-- end of scores -->
"""


def record_score(pack: Path, label: str, results: dict[str, Any]) -> None:
    """Only the marked table changes, since people edit their cards. A pack may be read-only."""
    low, high = results["accuracy_interval"]
    accuracy = f"{results['accuracy']:.2f} ({low:.2f} to {high:.2f})"
    accuracy += f", {CHOSEN_ON_THESE}" * results["chosen_on_these"]
    agreement = f"{results['agreement']:.2f}" if "agreement" in results else ""
    row = markdown_row((label, results["questions"], accuracy, agreement))

    def with_row(table: re.Match[str]) -> str:
        others = [
            old for old in table[0].splitlines() if old.split(" | ")[0] != row.split(" | ")[0]
        ]
        return "\n".join([*others, row])

    with suppress(OSError, UnicodeDecodeError, UserError):
        text = (pack / CARD).read_text("utf-8")
        if (changed := _SCORES.sub(with_row, text)) != text:
            with written_whole(pack / CARD) as scratch:
                scratch.write_text(changed, "utf-8")
