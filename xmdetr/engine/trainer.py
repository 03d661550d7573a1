"""The one training loop: step, validate, save."""

import logging
import math
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice

import torch
import xxhash

from mdetr.errors import UserError
from mdetr.weights import Weights
from xmdetr.engine.checkpoints import Checkpoint
from xmdetr.engine.loader import load
from xmdetr.engine.metrics import Metrics
from xmdetr.engine.optimizer import Optimizer
from xmdetr.engine.progress import progress_bar
from xmdetr.engine.ranks import Ranks
from xmdetr.engine.run_folder import RunFolder
from xmdetr.engine.signals import Stopped
from xmdetr.engine.stream import Batch, Stream, take_turns

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    lr: float
    schedule: str
    warmup_steps: int
    weight_decay: float
    clip_max_norm: float
    seed: int
    log_every: int
    eval_every: int | None  # None for each epoch, whose length the streams tell
    checkpoint_every: int

    def rate_factor(self, steps_done: int, num_steps: int) -> float:
        if steps_done < self.warmup_steps:
            return (steps_done + 1) / self.warmup_steps
        if self.schedule == "linear":
            return (num_steps - steps_done) / (num_steps - self.warmup_steps)
        return 1.0


@dataclass(frozen=True)
class Best:
    step: int
    scores: dict[str, float]
    weights: Weights


class Trainer:
    def __init__(
        self,
        optimizer: Optimizer,
        streams: Sequence[Stream],
        num_steps: int,
        schedule: Schedule,
        run: RunFolder,
        ranks: Ranks,
    ) -> None:
        self._optimizer, self._streams = optimizer, streams
        self._validations = [s.validation for s in streams if s.validation and schedule.eval_every]
        self._schedule, self._run, self._ranks = schedule, run, ranks
        self._turns = take_turns(streams, num_steps)
        self._step = self._saved_step = 0
        self._validated_step: int | None = None
        self._best: Best | None = None
        self._metrics: Metrics | None = None
        self._is_updating = False

    def fit(self) -> Best:
        """Train to the last step, from the newest checkpoint, and return the best weights."""
        self._ranks.stop.defer()
        self._resume()
        try:
            self._train()
        except Stopped:  # raised between two batches, of training or of validation
            self._save()
            if self._step:
                log.info("Saved at step %d.", self._step)
            raise
        except Exception:
            self._rescue()
            raise
        finally:
            if self._metrics:
                self._metrics.close()
        return self._best or Best(self._step, {}, self._copy_weights())

    def _train(self) -> None:
        num_steps = len(self._turns)
        with ExitStack() as stack:
            loaders = [
                stack.enter_context(closing(self._load(i))) for i in range(len(self._streams))
            ]
            advance = stack.enter_context(
                progress_bar("Training", num_steps, self._ranks.is_first, self._step)
            )
            self._do_what_is_due()
            for turn in self._turns[self._step :]:
                advance(1, self._take_step(self._streams[turn], loaders[turn]))
                self._do_what_is_due()

    def _do_what_is_due(self) -> None:
        """A resumed run calls this again, and makes up for what a stop or an error left undone."""
        if self._metrics and self._is_due(self._schedule.log_every):
            self._metrics.flush()
        if self._validations and self._validated_step != self._step:
            at_start = self._validations[0].at_start
            if self._is_due(self._schedule.eval_every or 0) if self._step else at_start:
                self._validate()
        if self._is_due(self._schedule.checkpoint_every):
            self._save()

    def _take_step(self, stream: Stream, loader: Iterator[Sequence[Batch]]) -> str:
        started = time.perf_counter()
        batches = next(loader)
        # Dropout then depends on the step alone, and a checkpoint needs no random state.
        key = f"{self._schedule.seed}/{self._step}/{self._ranks.rank}"
        torch.manual_seed(xxhash.xxh32_intdigest(key.encode()))
        outcome = self._optimizer.compute_gradients(stream.objective, batches)
        if not all(map(math.isfinite, outcome.values.values())):
            raise UserError(
                f"Step {self._step + 1}, stream {stream.name}: the loss or its gradient is not "
                "finite. The step was not applied and the checkpoints are whole. If it happens "
                "again, try a lower --lr or --precision fp32, in another --output_dir."
            )
        factor = self._schedule.rate_factor(self._step, len(self._turns))
        self._is_updating = True
        self._optimizer.step(factor)
        self._step += 1
        if self._metrics:
            pace = {"samples": outcome.num_samples, "seconds": time.perf_counter() - started}
            row = {"step": self._step, **outcome.values, "lr": factor * self._schedule.lr, **pace}
            self._metrics.add(stream.name, row)
        self._is_updating = False
        return f"{stream.name} loss {outcome.values['loss']:.3f}"

    def _validate(self) -> None:
        scores = {name: score for one in self._validations for name, score in one.run().items()}
        shown = ", ".join(f"{name} {score:.2f}" for name, score in scores.items())
        log.info("Validation at step %d: %s", self._step, shown)
        if self._metrics:
            self._metrics.add_validation(self._step, scores)
        self._validated_step = self._step
        best, name = self._best, self._validations[0].chosen_by
        # A tie goes to the longer trained, but training must beat the model that it was given.
        if best is None or (scores[name], best.step > 0) > (best.scores[name], False):
            self._best = Best(self._step, scores, self._copy_weights())

    def _load(self, turn: int) -> Generator[Sequence[Batch], None, None]:
        source = self._streams[turn].source
        done, total = self._turns[: self._step].count(turn), self._turns.count(turn)
        return load(islice(source.plans(done, total), total - done), source.build, self._ranks)

    def _is_due(self, every: int) -> bool:
        return self._step == len(self._turns) or (every > 0 and self._step % every == 0)

    def _copy_weights(self) -> Weights:
        parameters = self._optimizer.parameters.items()
        return {name: value.detach().to("cpu", copy=True) for name, value in parameters}

    def _inputs_read(self) -> dict[str, str]:
        taken, validated = self._turns[: self._step], self._validated_step is not None
        read = {k: v for one in self._validations if validated for k, v in one.inputs.items()}
        for turn, stream in enumerate(self._streams):
            own = stream.source.inputs_read(taken.count(turn))
            read |= {f"{stream.name} {name}": identity for name, identity in own.items()}
        return read

    def _save(self) -> None:
        if self._step > self._saved_step:
            self._ranks.on_first(self._write_checkpoint)
            self._saved_step = self._step

    def _rescue(self) -> None:
        """After an error the first rank saves alone, since the others may be gone."""
        if not self._metrics or self._is_updating or self._step == self._saved_step:
            return
        try:
            if all(weights.isfinite().all() for weights in self._optimizer.parameters.values()):
                self._write_checkpoint()
                log.warning("Saved at step %d.", self._step)
        except Exception as error:  # the first error is the one to end with
            log.warning("Step %d could not be saved: %s", self._step, error)

    def _write_checkpoint(self) -> None:
        assert self._metrics is not None
        tensors = self._optimizer.state_dict()
        notes = {"metrics": self._metrics.state_dict(), "validated": self._validated_step}
        notes["read"] = self._inputs_read()
        if best := self._best:
            tensors |= {f"best/{name}": value for name, value in best.weights.items()}
            notes["best"] = {"step": best.step, "scores": best.scores}
        self._run.checkpoints.save(Checkpoint(self._step, tensors, notes))

    def _resume(self) -> None:
        checkpoint = self._run.checkpoints.newest()
        if checkpoint:
            self._step = self._saved_step = checkpoint.step
            self._validated_step = checkpoint.notes["validated"]
            if not self._optimizer.fits(checkpoint.tensors):
                raise UserError(
                    f"The checkpoints in {self._run.path} hold other weights than this run trains. "
                    "Resume with the versions in its config.json, or choose another --output_dir."
                )
            self._optimizer.load_state_dict(checkpoint.tensors)
            if best := checkpoint.notes.get("best"):
                names = self._optimizer.parameters
                weights = {name: checkpoint.tensors[f"best/{name}"].clone() for name in names}
                self._best = Best(best["step"], best["scores"], weights)
            then, now = checkpoint.notes.get("read", {}), self._ranks.on_first(self._inputs_read)
            if changed := [name for name in then if then[name] != now.get(name)]:
                self._run.refuse_inputs(changed)
            log.info("Resuming after step %d.", self._step)
        if len(set(self._ranks.gather(self._step))) > 1:
            raise UserError(
                f"The ranks see different checkpoints. Share {self._run.path} with all."
            )
        self._run.record()
        if self._ranks.is_first:
            state = checkpoint.notes["metrics"] if checkpoint else None
            self._metrics = Metrics(self._run.path, self._step, state)
