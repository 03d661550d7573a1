"""A run's folder: one job at a time, and always the same run."""

import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mdetr.errors import UserError
from xmdetr.engine.checkpoints import Checkpoints
from xmdetr.engine.folder_lock import lock_folder
from xmdetr.engine.ranks import Ranks
from xmdetr.engine.signals import Stopped
from xmdetr.files import PARTIAL_SUFFIX, check_format_version, read_json, remove, write_json
from xmdetr.options import ENGLISH, TrainingOptions

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
# These change how a run is carried out, and not what it learns.
MAY_CHANGE = {
    *("output_dir", "dataset_config", "cache_dir", "cache_gb", "english_model", "device"),
    *("num_workers", "preprocessing_num_workers", "distributed", "rank_timeout"),
    *("log_every", "checkpoint_every"),
}
# The last is safetensors' own scratch file.
_LEFT_BY_A_KILL = (f".*{PARTIAL_SUFFIX}", f"checkpoints/.*{PARTIAL_SUFFIX}", "checkpoints/.tmp*")
_HASH_DIGITS = 32
_LIBRARIES = ("xmdetr", "torch", "torchvision", "timm", "transformers", "datasets")


class RunFolder:
    def __init__(self, path: Path, command: str, options: TrainingOptions, ranks: Ranks) -> None:
        self.path, self.pack, self.command = path, path / "pack", command
        self.checkpoints = Checkpoints(path / "checkpoints")
        self.options = json.loads(json.dumps(asdict(options), default=str))
        self._ranks, self._config = ranks, path / "config.json"
        self._earlier = ranks.on_first(self._read_earlier_run)
        self.finished: bool = ranks.on_first(self.pack.exists)
        # An update keeps its size when a run resumes on another number of ranks.
        per_update = options.batch_size * options.gradient_accumulation * ranks.size
        self.samples_per_update: int = self._earlier.get("samples_per_update", per_update)

    @property
    def resumes(self) -> bool:
        return bool(self._earlier)

    def began_before(self, option: str) -> bool:
        """Whether the run was begun by a release that lacked this option."""
        return option not in self._earlier.get("options", self.options)

    def record_inputs(self, fingerprints: dict[str, str]) -> None:
        for name, before in self._earlier.get("inputs", {}).items():
            if self._comparable(name, fingerprints.get(name, "")) != self._comparable(name, before):
                raise UserError(
                    f"The run in {self.path} began with other contents in its {name}. Restore "
                    "them to resume, or choose another --output_dir."
                )
        config = {
            "format_version": FORMAT_VERSION,
            "command": self.command,
            "options": {k: v for k, v in self.options.items() if not self.began_before(k)},
            "samples_per_update": self.samples_per_update,
            "inputs": fingerprints,
            "versions": {name: version(name) for name in _LIBRARIES},
        }
        self._ranks.on_first(lambda: write_json(self._config, config))

    def _comparable(self, name: str, fingerprint: str) -> str:
        """A new model's ends in the hash of its random start, which other releases of the
        libraries draw in another order. The checkpoint replaces those weights anyway."""
        is_new = not self.options["load"] and (
            self.command == "baseline" or self.options["lang"] == ENGLISH
        )
        then = self._earlier.get("versions", {})
        upgraded = any(then.get(library) != version(library) for library in _LIBRARIES)
        drawn_anew = name == "starting model" and is_new and upgraded
        return fingerprint[:-_HASH_DIGITS] if drawn_anew else fingerprint

    def _read_earlier_run(self) -> dict[str, Any]:
        """The stored config, if the folder holds work that a fresh start would lose."""
        if not (self.pack.exists() or self.checkpoints.paths()):
            if self._config.exists() and "samples_per_update" not in read_json(self._config, dict):
                raise UserError(f"{self._config} is not a run's. Choose another --output_dir.")
            return {}
        earlier = read_json(self._config, dict[str, Any])
        check_format_version(earlier.get("format_version"), FORMAT_VERSION, self._config)
        if earlier["command"] != self.command:
            raise UserError(
                f"{self.path} holds a run of {earlier['command']}. Choose another --output_dir."
            )
        changed = [
            f"--{name} was {before} and is now {self.options[name]}"
            for name, before in earlier["options"].items()
            if name not in MAY_CHANGE and self.options.get(name, before) != before
        ]
        if changed:
            raise UserError(
                f"{self.path} holds a run with other options: {'; '.join(changed)}. Restore them "
                "to resume, or choose another --output_dir."
            )
        return earlier


def options_as_begun(path: Path) -> dict[str, Any]:
    """Nothing, unless the folder holds work that a fresh start would lose."""
    has_work = (path / "pack").exists() or Checkpoints(path / "checkpoints").paths()
    config = path / "config.json"
    return read_json(config, dict).get("options", {}) if has_work and config.exists() else {}


@contextmanager
def claimed_run_folder(
    path: Path, command: str, options: TrainingOptions, ranks: Ranks
) -> Iterator[RunFolder]:
    """Until the block ends, no other job gets the folder, and a signal stops this one cleanly."""
    # A lone rank that is still starting has nothing to save, and nobody to agree with.
    with ranks.stop.watching(at_once=ranks.size == 1), ExitStack() as stack:

        def claim() -> None:
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(lock_folder(path))
            for pattern in _LEFT_BY_A_KILL:
                for remains in path.glob(pattern):
                    remove(remains)

        try:
            ranks.on_first(claim)
            yield RunFolder(path, command, options, ranks)
        except Stopped:
            log.info("Stopped. Run the same command again to resume.")
            raise
