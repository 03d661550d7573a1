"""What `--load` names, found without building any model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.utils import tqdm

from mdetr.errors import UserError, require
from xmdetr.constants import SHIPPED_PACK, SHIPPED_PREFIX
from xmdetr.downloads import HUB_PREFIX, is_remote, is_url
from xmdetr.files import PACKAGED, read_json
from xmdetr.stored.manifest import MANIFEST
from xmdetr.vqa.pack import FILES, Pack

_CONFIG = "config.json"


@dataclass(frozen=True)
class Saved:
    """A model as `transformers` saves it."""

    model_type: str
    name: str  # an absolute path, or a hub name with its commit

    def folder(self, files: tuple[str, ...]) -> Path:
        """With these files in it."""
        if not is_remote(self.name):
            return Path(self.name)
        with _on_the_hub(self.name) as (repository, commit):
            paths = [hf_hub_download(repository, file, revision=commit) for file in files]
        return Path(paths[0]).parent


def locate(source: str) -> Pack | Saved | None:
    """None for a checkpoint file or its URL."""
    path, hub_name = Path(source), None
    if is_url(source) or path.is_file():
        return None
    if source.startswith(SHIPPED_PREFIX):
        require(source == SHIPPED_PACK, f"{source} does not ship with us. Give {SHIPPED_PACK}.")
        return Pack(PACKAGED / source.removeprefix(SHIPPED_PREFIX))
    if is_remote(source):
        path = _hub_folder(source)
        repository = source.removeprefix(HUB_PREFIX).partition("@")[0]
        hub_name = f"{HUB_PREFIX}{repository}@{path.name}"  # which is its commit
    for folder in (path, path / "pack"):
        if (folder / MANIFEST).is_file():
            return Pack(folder, hub_name)
    if (path / _CONFIG).exists():
        if model_type := read_json(path / _CONFIG, dict[str, Any]).get("model_type"):
            return Saved(str(model_type), hub_name or str(path.resolve()))
        if not hub_name:
            raise UserError(f"{source} has no pack yet. Finish that run by repeating its command.")
    if hub_name:
        raise UserError(f"{source} on the hub has no {MANIFEST}. Upload a run's pack folder.")
    problem = "is not a pack or a run folder" if path.exists() else "does not exist"
    raise UserError(
        f"{source} {problem}. Give a checkpoint file, URL, pack, run folder or hf:OWNER/NAME."
    )


def find_pack(source: str) -> Pack | None:
    found = locate(source)
    return found if isinstance(found, Pack) else None


@cache
def _hub_folder(name: str) -> Path:
    """With a whole pack in it, or else enough to tell what the model is."""
    with _on_the_hub(name) as (repository, revision):
        wanted = [*FILES, _CONFIG]
        return Path(
            snapshot_download(
                repository, revision=revision, allow_patterns=wanted, tqdm_class=_NoBar
            )
        )


class _NoBar(tqdm):
    """It would show at every start, even with all files at hand."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings | {"disable": True})


@contextmanager
def _on_the_hub(name: str) -> Iterator[tuple[str, str | None]]:
    repository, _, revision = name.removeprefix(HUB_PREFIX).partition("@")
    try:
        yield repository, revision or None
    except (OSError, ValueError) as error:
        raise UserError(
            f"{repository} does not exist here, and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Check the name; for a private one, run `hf auth login`."
        ) from None
