"""Loading a pretrained model through `transformers`, without running code that it names."""

from pathlib import Path
from typing import Any

import transformers
from transformers.models.auto.tokenization_auto import get_tokenizer_config
from transformers.utils import find_adapter_config_file, is_peft_available

from mdetr.errors import UserError
from xmdetr.downloads import model_file
from xmdetr.files import read_json

# The second has `transformers` read another config in place of this one.
_NAMES_CODE = ("quantization_config", "configuration_files")
# Any other, even flash_attention_2, may come from the hub. True is for `..._autoset`.
_BUILT_IN = ("eager", "sdpa", "grouped_mm", "batched_mm", True)


def pretrained(kind: Any, name: str, **settings: object) -> Any:
    """Weights that the file lacks would stay random, so that is an error."""
    path = model_file(name, "config.json")
    _refuse_code(read_json(path, dict[str, Any]), path)
    # The file that was checked may be cached, and older than the hub's newest.
    revision = None if Path(name).is_dir() else path.parent.name
    logs = transformers.logging
    verbosity, has_bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.disable_progress_bar()
    logs.set_verbosity_error()  # it lists the weights that we leave out
    try:
        if is_peft_available() and find_adapter_config_file(name, revision=revision):
            raise UserError(
                f"{name} has an adapter_config.json, which could load code from elsewhere. Merge "
                "the adapter into the model, and give that."
            )
        model, report = kind.from_pretrained(
            name,
            revision=revision,
            output_loading_info=True,
            trust_remote_code=False,
            use_kernels=False,
            dtype="float32",
            **settings,
        )
    except (OSError, ValueError, RuntimeError) as error:
        problem = str(error).partition("\n")[0]
        raise UserError(f"Could not load {name}: {problem} Check the name and network.") from None
    finally:
        logs.set_verbosity(verbosity)
        if has_bars:
            logs.enable_progress_bar()
    if missing := report["missing_keys"]:
        raise UserError(f"{name} lacks weights such as {min(missing)}. Give a pretrained model.")
    return model


def pretrained_tokenizer(name: str) -> Any:
    """For mBART-50 and NLLB, 5.3's `AutoTokenizer` gives a plain one that knows no languages."""
    named = getattr(transformers, str(get_tokenizer_config(name).get("tokenizer_class")), None)
    kind: Any = named if hasattr(named, "src_lang") else transformers.AutoTokenizer
    return kind.from_pretrained(name, trust_remote_code=False)


def lasting_name(name: str) -> str:
    """A folder's name from any working folder."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name


def _refuse_code(config: dict[str, Any], path: Path) -> None:
    """`transformers` fetches kernels and quantisers that a config names, remote code or not."""
    for key, value in config.items():
        if value and (key in _NAMES_CODE or ("_implementation" in key and value not in _BUILT_IN)):
            raise UserError(f"{path}: {key!r} could load code from elsewhere. Remove that key.")
        if isinstance(value, dict):
            _refuse_code(value, path)
