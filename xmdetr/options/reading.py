"""Options that come as values and not as flags: from a config file, a sweep or Python."""

import os
from collections.abc import Collection, Mapping
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from mdetr.errors import UserError, require, suggestion
from xmdetr.files import PACKAGED, read_json
from xmdetr.options.common import CommonOptions
from xmdetr.repeats import by_key


def from_keywords(kind: Any, given: Mapping[str, Any]) -> Any:
    """Defaults, then the config file, then these."""
    values = _converted(kind, given, "")
    values = read_config(values.get("dataset_config", CommonOptions.dataset_config), kind) | values
    for option in fields(kind):
        is_needed = option.default is option.default_factory is MISSING
        require(option.name in values or not is_needed, f"Give {option.name}.")
    return kind(**values)


def read_config(path: Path, kind: type, ignored: Collection[str] = ()) -> dict[str, Any]:
    packaged = PACKAGED / "configs" / path.name
    if path.parent in (Path(), Path("configs")) and packaged.is_file() and not path.exists():
        path = packaged
    content = read_json(path, dict[str, Any]).items()
    named = ((key.strip().lower().removeprefix("--").replace("-", "_"), v) for key, v in content)
    given = {k: v for k, v in by_key(named, path, "the option").items() if k not in ignored}
    require("dataset_config" not in given, f"{path} cannot name another config. Remove that key.")
    return _converted(kind, given, f"{path}: ")


def _converted(kind: type, given: Mapping[str, Any], place: str) -> dict[str, Any]:
    types, values = get_type_hints(kind), {}
    for name, value in given.items():
        if name not in types:
            raise UserError(
                f"{place}this command has no option {name!r}. {suggestion(name, types)}"
            )
        if name == "lang" and isinstance(value, list | tuple):
            value = ",".join(map(str, value))
        is_one = isinstance(getattr(kind, name, None), tuple) and not isinstance(
            value, list | tuple
        )
        value = _as_meant([value] if is_one else value, "Literal" in str(types[name]))
        try:
            values[name] = msgspec.convert(
                value, types[name], strict=False, dec_hook=lambda t, v: t(v)
            )
        except msgspec.ValidationError as error:
            raise UserError(
                f"{place}{name!r} cannot be {value!r} ({error}). --help says what it takes."
            ) from None
    return values


def _as_meant(value: Any, is_choice: bool) -> Any:
    """Without stray spaces, and with the `~` that a shell would have expanded."""
    if isinstance(value, list | tuple):
        return [_as_meant(item, is_choice) for item in value]
    if not isinstance(value, str | os.PathLike):
        return value
    text = os.fspath(value).strip()
    return text.lower() if is_choice else os.path.expanduser(text)  # noqa: PTH111 (also URLs)
