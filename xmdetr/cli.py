"""The `xmdetr` command: defaults, then the config file, then flags."""

import difflib
import importlib
import io
import logging
import os
import sys
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, get_type_hints

import msgspec
import tyro

from mdetr.errors import UserError
from xmdetr import options
from xmdetr.cluster.options import SubmitOptions
from xmdetr.files import PACKAGED, read_json, reader_may_leave
from xmdetr.repeats import by_key

COMMANDS: dict[str, type] = {
    "prepare": options.PrepareOptions,
    "train": options.TrainOptions,
    "contrastive": options.ContrastiveOptions,
    "finetune": options.FinetuneOptions,
    "evaluate": options.EvaluateOptions,
    "predict": options.PredictOptions,
    "serve": options.ServeOptions,
    "report": options.ReportOptions,
    "submit": SubmitOptions,
    "baseline": options.BaselineOptions,
    "translate": options.TranslateOptions,
    "export": options.ExportOptions,
    "demo": options.DemoOptions,
}

_TRAINING_OPTIONS = {option.name for option in fields(options.TrainOptions)}


def main(arguments: list[str] | None = None) -> None:
    command, *flags = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command not in COMMANDS:
        lines = [f"  {name:12} {kind.__doc__}" for name, kind in COMMANDS.items()]
        with reader_may_leave():
            print("usage: xmdetr COMMAND [--help]\n", *lines, sep="\n")
        sys.exit(0 if command in ("-h", "--help") else f"error: there is no command {command!r}.")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack a language's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("xmdetr")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        with reader_may_leave():
            chosen = parse(command, flags)
        getattr(importlib.import_module(f"xmdetr.recipes.{command}"), command)(chosen)
    except UserError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"error: {error.filename}: {error.strerror}. Check the path and its rights.")
    except KeyboardInterrupt:
        sys.exit(130)


def parse(command: str, flags: list[str]) -> Any:
    kind = COMMANDS[command]
    if hasattr(kind, "dataset_config"):
        name = (
            flags[:1] if flags and not flags[0].startswith("-") else []
        )  # a list would swallow it
        flags = [*name, *_config_as_flags(_config_path(flags), kind), *flags[len(name) :]]
    return tyro.cli(kind, args=flags, prog=f"xmdetr {command}", use_underscores=True)


def _config_path(flags: list[str]) -> Path:
    @dataclass
    class Found:
        dataset_config: Path = options.CommonOptions.dataset_config

    found, _ = tyro.cli(Found, args=flags, return_unknown_args=True, add_help=False)
    packaged = PACKAGED / "configs" / found.dataset_config.name
    is_preset = found.dataset_config.parent in (Path(), Path("configs")) and packaged.is_file()
    return packaged if is_preset and not found.dataset_config.exists() else found.dataset_config


def _config_as_flags(path: Path, kind: type) -> list[str]:
    """The file's options in the form of flags, so that one parser checks both."""
    types = get_type_hints(kind)
    defaults = {option.name: option.default for option in fields(kind)}
    flags = []
    content = read_json(path, dict[str, Any])
    names = {key: key.strip().lower().removeprefix("--").replace("-", "_") for key in content}
    by_key(((names[key], value) for key, value in content.items()), path, "the option")
    for key, value in content.items():
        name = names[key]
        if kind is options.PrepareOptions and name not in types and name in _TRAINING_OPTIONS:
            continue  # it shares the file with the job that it prepares
        if name not in types or name == "dataset_config":
            close = difflib.get_close_matches(name, types, n=1)
            remedy = f"Did you mean {close[0]!r}?" if close else "Remove it."
            raise UserError(f"{path}: this command has no option {key!r}. {remedy}")
        try:
            listed = isinstance(defaults[name], tuple) and not isinstance(value, list)
            value = _as_meant([value] if listed else value, "Literal" in str(types[name]))
            value = msgspec.convert(value, types[name], strict=False, dec_hook=lambda t, v: t(v))
        except msgspec.ValidationError as error:
            raise UserError(
                f"{path}: {key!r} cannot be {value!r} ({error}). --help says what it takes."
            ) from None
        if value == defaults[name]:
            continue
        if isinstance(value, bool):
            flags.append(f"--{name}" if value else f"--no_{name}")
        else:
            flags += [f"--{name}", *map(str, value if isinstance(value, tuple) else [value])]
    return flags


def _as_meant(value: Any, is_choice: bool) -> Any:
    """Without stray spaces, and with the `~` that a shell would have expanded."""
    if isinstance(value, list):
        return [_as_meant(item, is_choice) for item in value]
    if not isinstance(value, str):
        return value
    text = value.strip()
    return text.lower() if is_choice else os.path.expanduser(text)  # noqa: PTH111 (also URLs)
