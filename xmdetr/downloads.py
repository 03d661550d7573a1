"""Files that come from a URL or from the Hugging Face hub, fetched once."""

from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import xxhash
from filelock import FileLock
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from mdetr.errors import UserError
from xmdetr.files import written_whole


def is_url(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def download(url: str, cache_dir: Path) -> Path:
    name = f"{xxhash.xxh3_64_hexdigest(url.encode())}-{Path(urlsplit(url).path).name}"
    path = cache_dir / "downloads" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):  # one rank fetches, the others wait
            if not path.exists():
                with written_whole(path) as scratch:
                    _fetch(url, scratch)
    return path


def _fetch(url: str, target: Path) -> None:
    columns = (*Progress.get_default_columns(), DownloadColumn())
    try:
        with (
            urlopen(url, timeout=60) as response,
            target.open("wb") as file,
            Progress(*columns, console=Console(stderr=True)) as progress,
        ):
            if response.headers.get_content_type() == "text/html":  # such as a sign-in page
                raise HTTPException("it is a web page, not a file")
            task = progress.add_task("Downloading", total=response.length)
            while block := response.read(1 << 20):
                progress.advance(task, file.write(block))
            if response.length:  # counts down as bytes arrive
                raise HTTPException("the connection closed early")
    except (OSError, HTTPException, ValueError) as error:
        raise UserError(
            f"Could not download {url}: {error}. Try again, or fetch it elsewhere and give "
            "the file's path."
        ) from None


def model_file(model: str, name: str) -> Path:
    """A file of a model that is a local folder or a hub name. A cached copy needs no network."""
    if Path(model).is_dir():
        if not (Path(model) / name).is_file():
            raise UserError(f"{model} has no {name}. Save the model there with save_pretrained.")
        return Path(model) / name
    try:
        cached = try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))
    except (OSError, ValueError) as error:
        raise UserError(
            f"{model} is not a folder, and its {name} could not be fetched from the Hugging Face "
            f"hub ({type(error).__name__}). Check the name, or run `hf download {model} {name}` "
            "on a machine with network access that shares this one's cache."
        ) from None
