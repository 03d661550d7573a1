"""What a training job's streams share, and what it does around them."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from pathlib import Path

from torch import nn

from mdetr.errors import require
from mdetr.weights import Weights, weights_hash
from xmdetr.data.corpus import Corpus
from xmdetr.data.feature_cache import FeatureCache
from xmdetr.data.picture_ids import PictureIds
from xmdetr.data.sources import licence_of
from xmdetr.engine.optimizer import ADAMW, Optimizer, Rule
from xmdetr.engine.ranks import Ranks
from xmdetr.engine.run_folder import RunFolder
from xmdetr.engine.stream import Stream
from xmdetr.engine.trainer import Best, Schedule, Trainer
from xmdetr.stored import identity
from xmdetr.stored.history import Stage
from xmdetr.stored.identity import Input
from xmdetr.vqa.answering_model import AnsweringModel
from xmdetr.vqa.english_model import EnglishModel
from xmdetr.vqa.loading import ModelLoader
from xmdetr.vqa.pack import write_pack

log = logging.getLogger(__name__)

Rules = Callable[[str, nn.Parameter, float], Rule]  # from a weight's name, itself and --lr


@dataclass
class Job:
    run: RunFolder
    ranks: Ranks
    schedule: Schedule
    loader: ModelLoader
    cache: FeatureCache | None
    _: KW_ONLY
    lang: str
    seed: int
    batch_size: int
    max_seq_length: int
    vg_img_path: Path
    cache_dir: Path

    def __post_init__(self) -> None:
        self.inputs: dict[str, Input] = {}
        self.pictures: set[str] = set()  # the ids of those that it trains on
        self.validation_pictures: set[str] = set()
        self.validates = self.schedule.eval_every != 0
        self._credits: list[dict[str, str]] = []

    def credit(self, what: str, *sources: str | Path, licence: str = "") -> None:
        """For the pack's card."""
        for one in sources:
            name, terms = identity.names_of(one), licence or licence_of(str(one))
            self._credits.append({"what": what, "name": name, "licence": terms})

    def picture_ids(self, paths: Sequence[str | Path]) -> PictureIds:
        return self.ranks.on_first(lambda: PictureIds(paths))

    def read_corpus(self, source: str) -> Corpus:
        corpus = Corpus(source)
        self.inputs |= self.ranks.on_first(corpus.inputs)
        self.credit("Text", source)
        return corpus

    def note_start(self, model: EnglishModel, source: str) -> None:
        assert model.base is not None
        if not model.history:
            self.credit("Pretrained model", source)
        learnt = weights_hash(model.language_weights()) if model.is_adapted else ""
        self.inputs["starting model"] = Input(model.base.hash + learnt, identity.names_of(source))

    def fit(
        self,
        model: AnsweringModel,
        streams: Sequence[Stream],
        num_steps: int,
        steps_an_epoch: int = 0,
        rule: Rules = lambda name, weight, lr: (ADAMW, lr),
        to_store: Callable[[Weights], Weights] | None = None,
    ) -> None:
        """Train, then write the best weights as the run's pack."""
        longest = model.longest_text
        require(
            3 <= self.max_seq_length <= longest,
            f"--max_seq_length must be from 3 to {longest} for this text encoder.",
        )
        words = identity.of_value(model.tokenizer.definition)
        self.inputs["tokenizer"] = Input(words, identity.names_of(model.tokenizer.name))
        self.inputs["answer list"] = Input(identity.of_value(model.answers.by_head))
        if best := self.train(model, streams, num_steps, steps_an_epoch, rule):
            weights = (to_store or model.pack_weights)(best.weights)
            model.seen_pictures |= self.pictures
            model.validation_pictures |= self.validation_pictures
            model.history = [*model.history, self.stage(best, num_steps, weights)]
            self.finish(best, partial(write_pack, model, weights))

    def train(
        self,
        model: nn.Module,
        streams: Sequence[Stream],
        num_steps: int,
        steps_an_epoch: int,
        rule: Rules,
    ) -> Best | None:
        """None if the run is finished already."""
        run, ranks, schedule = self.run, self.ranks, self.schedule
        run.require_same_inputs(self.inputs)
        if run.finished:
            log.info("%s is finished. Its pack is %s.", run.path, run.pack)
            return None
        if schedule.eval_every is None:
            schedule = replace(schedule, eval_every=steps_an_epoch)
        trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
        rules = {name: rule(name, weight, schedule.lr) for name, weight in trained.items()}
        optimizer = Optimizer(trained, rules, schedule.weight_decay, schedule.clip_max_norm, ranks)
        log.info(
            "Training %s weights for %s steps of up to %d samples (%s), on %d x %s in %s.",
            *(f"{count:,}" for count in (len(optimizer.gradients), num_steps)),
            *(run.samples_per_update, ", ".join(stream.name for stream in streams), ranks.size),
            *(ranks.hardware.device.type, str(ranks.hardware.dtype).removeprefix("torch.")),
        )
        return Trainer(optimizer, streams, num_steps, schedule, run, ranks).fit()

    def stage(self, best: Best, num_steps: int, stored: Weights) -> Stage:
        """For the pack's history."""
        stage = self.run.config.stage(self.inputs) | {"data": self._credits}
        stage |= {"steps": num_steps, "kept_step": best.step, "validation": best.scores}
        return stage | {"weights": weights_hash(stored)}

    def finish(self, best: Best, write: Callable[[Path], None]) -> None:
        self.ranks.on_first(lambda: write(self.run.pack))
        log.info("Wrote %s, with the weights of step %d.", self.run.pack, best.step)
