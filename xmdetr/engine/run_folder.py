"""A run's folder: one job at a time, and always the same run."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import NoReturn

import msgspec

from mdetr.errors import UserError
from xmdetr.engine.checkpoints import Checkpoints
from xmdetr.engine.ranks import Ranks
from xmdetr.engine.signals import Stopped
from xmdetr.files import PARTIAL_SUFFIX, locked, remove, write_json
from xmdetr.stored import run_config
from xmdetr.stored.identity import Input
from xmdetr.stored.ownership import require_ours, require_outside_runs
from xmdetr.stored.run_config import CONFIG, RUN_FILES, RunConfig

log = logging.getLogger(__name__)

# The last is safetensors' own scratch file.
_LEFT_BY_A_KILL = (
    *(f".{name}.*{PARTIAL_SUFFIX}" for name in (CONFIG, *RUN_FILES)),
    *(f"checkpoints/.*{PARTIAL_SUFFIX}", "checkpoints/.tmp*"),
)


class RunFolder:
    def __init__(self, path: Path, config: RunConfig, ranks: Ranks) -> None:
        self.path, self.pack, self._ranks = path, path / "pack", ranks
        self.checkpoints = Checkpoints(path / "checkpoints")
        self.config = config
        self.begun = begun = ranks.on_first(lambda: run_config.begun_config(path))
        self.finished: bool = ranks.on_first(lambda: run_config.is_finished(path))
        if begun:
            self._go_on_from(begun)

    @property
    def samples_per_update(self) -> int:
        return self.config.samples_per_update

    def settle(self, options: Mapping[str, object]) -> None:
        """Note the options whose values only the built model knows."""
        self.config.options |= options
        self._require_same_options()

    def require_same_inputs(self, inputs: Mapping[str, Input]) -> None:
        """Until it is finished, the trainer checks those parts of streamed ones that were read."""
        self.config.inputs = {name: one.id for name, one in inputs.items()}
        if self.begun and (changed := run_config.changed_inputs(self.begun, inputs, self.finished)):
            self.refuse_inputs(changed)

    def refuse_inputs(self, changed: list[str]) -> NoReturn:
        raise UserError(
            f"The run in {self.path} began with other contents in its {' and '.join(changed)}. "
            "Restore them, choose another --output_dir, or delete the run to start afresh."
        )

    def record(self) -> None:
        """Call it once all checks have passed."""

        def write() -> None:
            if self.pack.exists():  # the run gets longer, and is unfinished again
                assert self.begun is not None
                name = f"pack-{self.begun.length}"
                names = (f"{name}-{number}" if number > 1 else name for number in count(1))
                kept = next(self.path / one for one in names if not (self.path / one).exists())
                log.info("The shorter run's pack is now %s.", self.pack.rename(kept))
            write_json(self.path / CONFIG, msgspec.to_builtins(self.config))

        self._ranks.on_first(write)

    def _go_on_from(self, begun: RunConfig) -> None:
        if begun.command != self.config.command:
            raise UserError(
                f"{self.path} holds a run of {begun.command}. Choose another --output_dir."
            )
        self._require_same_options()
        # An update keeps its size, on any number of ranks.
        self.config.samples_per_update = begun.samples_per_update
        self.config.options = begun.options | self.config.options
        self.config.extended_from = begun.extended_from
        if self.config.length > begun.length:
            if not self._ranks.on_first(self.checkpoints.paths):
                raise UserError(
                    f"{self.path} has no checkpoint to go on from. Give it as --load to a new run."
                )
            self.config.extended_from, self.finished = [*begun.extended_from, begun.length], False

    def _require_same_options(self) -> None:
        if self.begun and (changed := run_config.changed_options(self.begun, self.config)):
            raise UserError(
                f"{self.path} holds a run with other options: {'; '.join(changed)}. Restore them "
                "to resume, or choose another --output_dir."
            )


@contextmanager
def claimed_run_folder(path: Path, config: RunConfig, ranks: Ranks) -> Iterator[RunFolder]:
    """Until the block ends, no other job gets the folder, and a signal stops this one cleanly."""
    # A lone rank that is still starting has nothing to save, and nobody to agree with.
    with ranks.stop.watching(at_once=ranks.size == 1), ExitStack() as stack:

        def claim() -> None:
            require_outside_runs(path)
            for name in (CONFIG, *RUN_FILES):
                require_ours(path / name, lambda _: run_config.is_run(path), "--output_dir")
            require_ours(path / "pack", lambda _: run_config.is_finished(path), "--output_dir")
            busy = f"Another job is writing {path}. Wait for it, or choose another --output_dir."
            stack.enter_context(locked(path / ".lock", busy))
            for pattern in _LEFT_BY_A_KILL:
                for remains in path.glob(pattern):
                    remove(remains)

        try:
            ranks.on_first(claim)
            yield RunFolder(path, config, ranks)
        except Stopped:
            log.info("Stopped. Run the same command again to resume.")
            raise
