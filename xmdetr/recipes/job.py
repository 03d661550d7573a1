"""What every training command does around its own streams."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from mdetr.errors import UserError
from mdetr.models.standardising import Standardiser
from mdetr.weights import Weights, weights_hash
from xmdetr.engine.optimizer import Optimizer
from xmdetr.engine.ranks import Ranks, joined_ranks
from xmdetr.engine.run_folder import RunFolder, claimed_run_folder
from xmdetr.engine.stream import Stream
from xmdetr.engine.trainer import Trainer, Validation
from xmdetr.language.adapters import is_adapter_key
from xmdetr.language.bridge import MAP_NAME
from xmdetr.language.dictionary import Dictionary
from xmdetr.options import Recipe, TrainingOptions
from xmdetr.recipes.provenance import data_used, settings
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
    fingerprints: dict[str, str] = field(default_factory=dict)
    pictures: set[str] = field(default_factory=set)  # the ids of those that it trains on
    pretrained: list[str] = field(default_factory=list)  # the models that it builds on

    def load(self, source: str) -> EnglishModel:
        model = load_model(source, self.options)
        assert model.base is not None
        if not model.history:
            self.pretrained.append(source)
        learnt = weights_hash(model.language_weights()) if model.is_adapted else ""
        self.fingerprints["starting model"] = model.base.hash + learnt
        return model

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
            self.fingerprints["multilingual encoder"] = model.bridge.hash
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
        self.run.record_inputs(self.fingerprints)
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
        stage = {"command": self.run.command, "lang": options.lang, "seed": options.seed}
        outcome = {"steps": num_steps, "kept_step": best.step, "validation": best.scores}
        stage |= {
            n: getattr(options, n) for n in ("name", "recipe", "n_shot") if hasattr(options, n)
        }
        applied = {k: v for k, v in settings(options).items() if not self.run.began_before(k)}
        stage |= {"settings": applied, "data": data_used(options, self.pretrained)}
        model.history = [*model.history, stage | outcome]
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
def started_job(command: str, options: TrainingOptions, folder: Path) -> Iterator[Job | None]:
    """Yield None if the run is already finished."""
    with joined_ranks(options) as ranks, claimed_run_folder(folder, command, options, ranks) as run:
        if run.finished:
            log.info("%s is finished. Its pack is %s.", folder, run.pack)
        yield None if run.finished else Job(options, run, ranks)
