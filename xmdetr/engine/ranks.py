"""The processes of one job. Without torchrun there is a single rank, and nothing to exchange."""

import atexit
import logging
import os
import re
import signal
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch import distributed as dist

from mdetr.errors import UserError
from xmdetr.constants import Precision
from xmdetr.data.sampling import share_of
from xmdetr.engine.hardware import Hardware, choose_hardware
from xmdetr.engine.signals import Stopped, StopRequests

log = logging.getLogger(__name__)

T = TypeVar("T")

_GPU_WORKERS = 4
_LEAVING_SECONDS = 20
_TASK_COUNTS = {"SLURM_STEP_NUM_TASKS": "srun", "OMPI_COMM_WORLD_SIZE": "mpirun"}
# Gloo raises plain RuntimeErrors, which name the file of its transport that saw the failure.
_LOST_PEER = re.compile(r"gloo/transport/|by peer|ncclRemoteError|remote process exited")


@dataclass(frozen=True)
class Ranks:
    hardware: Hardware
    rank: int = 0
    size: int = 1
    num_workers: int = 0  # loader processes for each rank and stream
    stop: StopRequests = field(default_factory=StopRequests, compare=False)

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return share_of(items, self.rank, self.size)

    def sum_(self, values: Tensor) -> Tensor:
        """Add over ranks in place. Tensors on the CPU travel without touching the GPU."""
        if self.size > 1:
            with _explaining_lost_ranks():
                dist.all_reduce(values)
        return values

    def gather(self, value: T) -> list[T]:
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        with _explaining_lost_ranks():
            dist.all_gather_object(values, value)
        return values

    def on_first(self, work: Callable[[], T]) -> T:
        """Run on rank 0 alone. Every rank gets its result, or stops with its error."""
        outcome: T | UserError | OSError | None = None
        if self.is_first:
            try:
                outcome = work()
            except (UserError, OSError) as error:
                outcome = error
        shared: Any = self.gather(outcome)[0]
        if isinstance(shared, UserError | OSError):
            raise shared
        return shared

    def concatenate(self, rows: Tensor, first_row: int, num_rows: int) -> Tensor:
        """All ranks' rows, this rank's starting at `first_row`. Gradients flow back to each."""
        after = num_rows - first_row - len(rows)
        return _SumOverRanks.apply(torch.nn.functional.pad(rows, (0, 0, first_row, after)), self)


class _SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, ranks: Ranks) -> Tensor:
        ctx.ranks = ranks
        return ranks.sum_(values.clone())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return ctx.ranks.sum_(gradients[0].clone(memory_format=torch.contiguous_format)), None


@contextmanager
def joined_ranks(
    *,
    device: str | None,
    precision: Precision,
    seed: int,
    num_workers: int | None,
    preprocessing_num_workers: int | None,
    distributed: bool,
    rank_timeout: int,
) -> Iterator[Ranks]:
    _refuse_unjoined_tasks()
    if distributed and "WORLD_SIZE" not in os.environ:
        raise UserError("--distributed needs a launch by torchrun. Use that, or drop the flag.")
    # Loader processes encode one text at a time, so forking after threaded use is safe.
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "true")
    if preprocessing_num_workers:
        os.environ["RAYON_NUM_THREADS"] = str(preprocessing_num_workers)
    hardware = choose_hardware(device, precision, is_job=True)
    on_gpu = hardware.device.type == "cuda"
    workers = _GPU_WORKERS * on_gpu if num_workers is None else num_workers
    if on_gpu:
        torch.cuda.set_device(hardware.device)
    torch.manual_seed(seed)
    size, rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
    ranks = Ranks(hardware, rank if size > 1 else 0, size, workers)
    _stop_if_torchrun_has_ended()
    if not ranks.is_first:
        logging.getLogger("xmdetr").setLevel(logging.WARNING)
    if size > 1 and not dist.is_initialized():
        _join("cpu:gloo,cuda:nccl" if on_gpu else "gloo", rank_timeout)
    try:
        with _explaining_lack_of_memory(), hardware.exact():
            yield ranks
    except BaseException as error:
        if size > 1:
            _leave(together=isinstance(error, Stopped))
        raise


def _refuse_unjoined_tasks() -> None:
    # Under `srun --pty`, only one task has the shell.
    if "WORLD_SIZE" in os.environ or "SLURM_PTY_PORT" in os.environ:
        return
    for variable, launcher in _TASK_COUNTS.items():
        if (count := os.environ.get(variable, "1")) != "1":
            raise UserError(
                f"{launcher} started {count} tasks, and each would work alone. Start one torchrun "
                "on each node (see docs/clusters.md), or use `xmdetr submit`. If they are meant "
                "as separate jobs, set WORLD_SIZE=1."
            )


def _leave(together: bool) -> None:
    """NCCL's shutdown waits for the other ranks, which may be waiting for this one's gradients."""
    atexit.unregister(dist.destroy_process_group)
    if together or "nccl" not in dist.get_backend_config():
        dist.destroy_process_group()
    else:
        # Its destructor can wait too, when Python exits. SIGALRM ends even a process stuck there.
        atexit.register(signal.alarm, _LEAVING_SECONDS)


def _stop_if_torchrun_has_ended() -> None:
    """Its ranks outlive it. They would wait at its port, and there join the next job's."""
    if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True":
        try:
            with socket.create_connection(
                (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
            ):
                pass
        except ConnectionRefusedError:
            log.warning("Stopped, because torchrun has ended.")
            raise Stopped from None
        except OSError:  # joining explains these
            pass


def _join(backend: str, timeout: int) -> None:
    try:
        dist.init_process_group(backend, timeout=timedelta(seconds=timeout))
        # They stay joined for a program's next job, since PyTorch cannot join them twice.
        atexit.register(dist.destroy_process_group)
    except (RuntimeError, ValueError) as error:
        address = f"{os.environ.get('MASTER_ADDR')}:{os.environ.get('MASTER_PORT')}"
        raise UserError(
            f"The ranks did not all meet at {address} within --rank_timeout. Check that each one "
            "started and can reach that address. On several nodes, set GLOO_SOCKET_IFNAME to the "
            f"interface that joins them. ({_first_line(error)})"
        ) from None


@contextmanager
def _explaining_lost_ranks() -> Iterator[None]:
    try:
        with _explaining_lack_of_memory():
            yield
    except RuntimeError as error:
        is_network = isinstance(error, dist.DistNetworkError | dist.DistStoreError)
        if is_network or _LOST_PEER.search(str(error)):
            raise UserError(
                "Another rank stopped, or was silent for longer than --rank_timeout. Look for its "
                f"message, then run the command again. ({_first_line(error)})"
            ) from None
        if isinstance(error, dist.DistBackendError):  # NCCL gives the cause last
            raise UserError(
                "The GPUs could not exchange data. Run the command again with NCCL_DEBUG=INFO, "
                f"and see docs/clusters.md. ({' '.join(str(error).split())[-600:]})"
            ) from None
        raise


@contextmanager
def _explaining_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise UserError(
            "The device ran out of memory. Lower --batch_size: in training, halve it and double "
            f"--gradient_accumulation, and the run resumes. ({_first_line(error)})"
        ) from None
    except RuntimeError as error:
        # PyTorch raises this from a signal handler, so it can come from any line.
        if not str(error).startswith("DataLoader worker"):
            raise
        raise UserError(
            "A loader process died, most often for lack of memory or of room in /dev/shm. Run the "
            f"command again with a lower --num_workers. ({_first_line(error)})"
        ) from None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].strip()[:200]
