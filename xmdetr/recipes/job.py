"""What every training command does around its own streams."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from mdetr.errors import UserError
from mdetr.models.standardising import Standardiser
from mdetr.weights import Weights, weights_hash
from xmdetr.data.picture_ids import PictureIds
from xmdetr.engine.optimizer import Optimizer
from xmdetr.engine.ranks import Ranks, joined_ranks
from xmdetr.engine.run_folder import RunFolder, claimed_run_folder
from xmdetr.engine.stream import Stream
from xmdetr.engine.trainer import Trainer, Validation
from xmdetr.language.adapters import is_adapter_key
from xmdetr.language.bridge import MAP_NAME
from xmdetr.language.dictionary import Dictionary
from xmdetr.options import Recipe, TrainingOptions
from xmdetr.options.recipes import Defaults
from xmdetr.recipes.provenance import data_used, stage_of
from xmdetr.stored import identity
from xmdetr.stored.identity import Input
from xmdetr.stored.run_config import new_config
from xmdetr.vqa import adaptation
from xmdetr.vqa.answering_model import AnsweringModel
from xmdetr.vqa.english_model import EnglishModel
from xmdetr.vqa.loading import load_model
from xmdetr.vqa.pack import write_pack

log = logging.getLogger(__name__)

_ENCODERS = ("mdetr.backbone.", "mdetr.text_encoder.")
_MAP_RATE_SHARE = 0.05  # a bridge's map starts close to right


@dataclass
class Job:
    options: TrainingOptions
    run: RunFolder
    ranks: Ranks
    inputs: dict[str, Input] = field(default_factory=dict)
    pictures: set[str] = field(default_factory=set)  # the ids of those that it trains on
    validation_pictures: set[str] = field(default_factory=set)
    pretrained: list[str] = field(default_factory=list)  # the models that it builds on

    def load(self, source: str) -> EnglishModel:
        model = load_model(source, self.options)
        assert model.base is not None
        if not model.history:
            self.pretrained.append(source)
        learnt = weights_hash(model.language_weights()) if model.is_adapted else ""
        self.inputs["starting model"] = Input(model.base.hash + learnt, identity.names_of(source))
        return model

    def picture_ids(self, paths: Sequence[str | Path]) -> PictureIds:
        return self.ranks.on_first(lambda: PictureIds(paths))

    def prepare_language(
        self,
        model: EnglishModel,
        texts: Iterable[str],
        lm_head: bool = False,
        projections: bool = False,
        recipe: Recipe = "default",
        dictionary: Dictionary | None = None,
    ) -> None:
        """Make the model ready to train the tokens of `texts`, on this job's device."""
        if model.bridge:
            self.options.refuse(("full_vocabulary",), "on a bridge, whose embeddings are frozen")
        device, dtype = self.ranks.hardware.device, self.ranks.hardware.dtype
        adaptation.start_language(model, self.options, device, dtype, recipe, dictionary)
        self.pretrained.append(model.tokenizer.name)
        if model.bridge:
            name = identity.names_of(model.bridge.source)
            self.inputs["multilingual encoder"] = Input(model.bridge.hash, name)
        self.run.settle({"reduction_factor": model.reduction_factor})
        every_token = range(model.tokenizer.size)
        tokens = every_token if self.options.full_vocabulary else model.tokenizer.ids_in(texts)
        adaptation.choose_trainable(model, tokens, lm_head, projections)
        model.place(device, dtype)

    def fit(
        self,
        model: AnsweringModel,
        streams: Sequence[Stream],
        num_steps: int,
        validation: Validation | None,
        english: "EnglishTraining | None" = None,
        muon: bool = False,
    ) -> None:
        """Train, then write the best weights as the run's pack."""
        options = self.options
        longest = model.longest_text
        if not 3 <= options.max_seq_length <= longest:
            raise UserError(f"--max_seq_length must be from 3 to {longest} for this text encoder.")
        validation = validation if validation and validation.every else None
        words = identity.of_value(model.tokenizer.definition)
        self.inputs["tokenizer"] = Input(words, identity.names_of(model.tokenizer.name))
        self.inputs["answer list"] = Input(identity.of_value(model.answers.by_head))
        self.run.require_same_inputs(self.inputs)
        if self.run.finished:
            log.info("%s is finished. Its pack is %s.", self.run.path, self.run.pack)
            return
        trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
        rates = {
            name: english.encoder_lr if english and name.startswith(_ENCODERS) else options.lr
            for name in trained
        }
        rates |= {name: options.lr * _MAP_RATE_SHARE for name in trained if MAP_NAME in name}
        matrices = [n for n, p in trained.items() if muon and is_adapter_key(n) and p.ndim == 2]
        optimizer = Optimizer(
            trained, rates, options.weight_decay, options.clip_max_norm, self.ranks, matrices
        )
        log.info(
            "Training %s weights for %s steps of up to %d samples (%s), on %d x %s in %s.",
            *(f"{count:,}" for count in (len(optimizer.gradients), num_steps)),
            self.run.samples_per_update,
            ", ".join(stream.name for stream in streams),
            self.ranks.size,
            self.ranks.hardware.device.type,
            str(self.ranks.hardware.dtype).removeprefix("torch."),
        )
        best = Trainer(
            optimizer, streams, num_steps, validation, options, self.run, self.ranks
        ).fit()
        weights = (english.whole_model if english else model.pack_weights)(best.weights)
        model.seen_pictures |= self.pictures
        model.validation_pictures |= self.validation_pictures if validation else set()
        outcome = {"steps": num_steps, "kept_step": best.step, "validation": best.scores}
        outcome |= {"weights": weights_hash(weights), "data": data_used(options, self.pretrained)}
        model.history = [*model.history, stage_of(self.run.config, self.inputs) | outcome]
        self.ranks.on_first(lambda: write_pack(model, weights, self.run.pack))
        log.info("Wrote %s, with the weights of step %d.", self.run.pack, best.step)


@dataclass(frozen=True)
class EnglishTraining:
    weights: Weights  # all of MDETR's, from before the frozen ones were folded and rounded
    encoder_lr: float
    standardisers: dict[str, Standardiser]  # by the layer that reads each

    def whole_model(self, trained: Weights) -> Weights:
        weights = self.weights | {k.removeprefix("mdetr."): v for k, v in trained.items()}
        for layer, standardiser in self.standardisers.items():
            weights |= standardiser.folded(weights, layer)
        return weights


def run_folder(options: TrainingOptions, default_name: str) -> Path:
    return options.output_dir or Path("runs") / default_name


@contextmanager
def started_job(
    command: str, options: TrainingOptions, folder: Path, defaults: Defaults | None = None
) -> Iterator[Job]:
    with joined_ranks(options) as ranks:
        config = new_config(command, options, defaults or {}, ranks.size)
        with claimed_run_folder(folder, config, ranks) as run:
            yield Job(options, run, ranks)
