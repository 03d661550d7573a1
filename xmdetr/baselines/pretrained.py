"""Models that `transformers` builds: BERT, ViT and CLIP."""

from pathlib import Path
from typing import Any

import transformers

from mdetr.errors import UserError
from xmdetr.downloads import model_file


def pretrained(kind: Any, name: str, **settings: object) -> Any:
    """Weights that the file lacks would stay random, so that is an error."""
    model_file(name, "config.json")  # explains a wrong name
    transformers.logging.set_verbosity_error()  # it lists the weights that we leave out
    try:
        model, report = kind.from_pretrained(
            name, output_loading_info=True, trust_remote_code=False, **settings
        )
    except (OSError, ValueError, RuntimeError) as error:
        problem = str(error).partition("\n")[0]
        raise UserError(f"Could not load {name}: {problem} Check the name and network.") from None
    if missing := report["missing_keys"]:
        raise UserError(f"{name} lacks weights such as {min(missing)}. Give a pretrained model.")
    return model


def lasting_name(name: str) -> str:
    """A folder's name from any working folder."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name
