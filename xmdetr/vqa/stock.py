"""Loading a pretrained model through `transformers`, without running code that it names."""

from pathlib import Path
from typing import Any

import transformers

from mdetr.errors import UserError
from xmdetr.downloads import model_file
from xmdetr.files import read_json


def pretrained(kind: Any, name: str, **settings: object) -> Any:
    """Weights that the file lacks would stay random, so that is an error."""
    path = model_file(name, "config.json")
    _refuse_code(read_json(path, dict[str, Any]), path)
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # it lists the weights that we leave out
    try:
        model, report = kind.from_pretrained(
            name, output_loading_info=True, trust_remote_code=False, dtype="float32", **settings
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


def _refuse_code(config: dict[str, Any], path: Path) -> None:
    """`transformers` fetches kernels and quantisers that a config names, remote code or not."""
    for key, value in config.items():
        if value and (
            key == "quantization_config" or ("_implementation" in key and "/" in str(value))
        ):
            raise UserError(f"{path}: {key!r} could load code from elsewhere. Remove that key.")
        if isinstance(value, dict):
            _refuse_code(value, path)
