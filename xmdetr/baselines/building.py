"""A new baseline, or a stored one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from mdetr.config import UNIFIED_HEAD
from mdetr.errors import UserError
from mdetr.weights import check_weights
from xmdetr.baselines.config import BaselineConfig
from xmdetr.baselines.model import Baseline
from xmdetr.constants import BaselineName
from xmdetr.data.answers import UNKNOWN, AnswerList
from xmdetr.data.question_table import QuestionTable
from xmdetr.data.regions import RegionFeatures
from xmdetr.language.tokenizer import BERT_SPECIAL, ROBERTA_SPECIAL, TextTokenizer
from xmdetr.vqa.pack import Pack
from xmdetr.vqa.stock import lasting_name

_OWN_WORDS = "the training questions' words"
_MOST_WORDS = 30_000


def new_baseline(
    shape: dict[str, Any],
    table: QuestionTable,
    regions: RegionFeatures | None,
    *,
    backbone: str,
    text_encoder_type: str | None,
    max_seq_length: int,
    loss: str,
    answers: Path | None,
    top_answers: int,
) -> Baseline:
    """`shape` has the config's fields that options give as they are."""
    text_encoder = text_encoder_type and lasting_name(text_encoder_type)
    config = BaselineConfig(
        **shape,
        backbone=None if regions else lasting_name(backbone),
        region_width=regions.shape[1] - 4 if regions else 0,
        text_encoder_type=text_encoder,
        max_tokens=max_seq_length,
        multi_label=loss == "bce",
        multiple_choice=table.has_any("choices"),
    )
    if text_encoder:
        tokenizer = TextTokenizer(text_encoder, special=_special_tokens(config.name))
    else:
        offered = table.column("choices").combine_chunks().flatten().unique().to_pylist()
        tokenizer = _word_tokenizer([*table.column("text").to_pylist(), *offered])
    return Baseline(config, tokenizer, _answer_list(answers, top_answers, table), regions)


def stored_baseline(pack: Pack, regions: RegionFeatures | None) -> Baseline:
    config = msgspec.convert(pack.manifest.baseline, BaselineConfig)
    if config.region_width != (regions.shape[1] - 4 if regions else 0):
        wanted = f"region features of width {config.region_width}. Give them as"
        raise UserError(
            f"{pack.folder} reads {wanted if config.region_width else 'pictures. Drop'} "
            "--region_features."
        )
    tokenizer = pack.tokenizer(_special_tokens(config.name))
    model = Baseline(config, tokenizer, pack.answers(), regions)
    if model.config != config:
        names = " or ".join(filter(None, (config.backbone, config.text_encoder_type)))
        raise UserError(f"{names} has changed since {pack.folder} was trained on it. Restore it.")
    # Format version 1 had another name for the picture encoder.
    weights = {re.sub(r"^eyes\.", "vision.", name): one for name, one in pack.weights().items()}
    own = model.pack_weights({n: p for n, p in model.named_parameters() if p.requires_grad})
    check_weights(own, weights, str(pack.folder))
    for name, tensor in own.items():
        tensor.data.copy_(weights[name])
    pack.describe(model)
    return model


def read_regions(files: Sequence[Path]) -> RegionFeatures | None:
    return RegionFeatures(files) if files else None


def _special_tokens(name: BaselineName) -> tuple[str, ...]:
    return BERT_SPECIAL if name == "visualbert" else ROBERTA_SPECIAL


def _answer_list(file: Path | None, count: int, table: QuestionTable) -> AnswerList:
    if file:
        answers = AnswerList.read(file)
        if UNIFIED_HEAD not in answers.sizes:
            raise UserError(f"{file} lists answers by type. Give a single list.")
        return answers
    counts = Counter(dict(sorted(table.answer_counts().items())))
    del counts[UNKNOWN]
    commonest = [answer for answer, _ in counts.most_common(count)]
    return AnswerList({UNIFIED_HEAD: [*commonest, UNKNOWN]})


def _word_tokenizer(texts: Iterable[str]) -> TextTokenizer:
    """Lower-cased words, and single characters in scripts without spaces."""
    tokenizer = Tokenizer(models.WordLevel(unk_token="<unk>"))
    tokenizer.normalizer = normalizers.BertNormalizer(strip_accents=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    trainer = trainers.WordLevelTrainer(
        vocab_size=_MOST_WORDS, special_tokens=list(ROBERTA_SPECIAL), show_progress=False
    )
    tokenizer.train_from_iterator((unicodedata.normalize("NFC", text) for text in texts), trainer)
    return TextTokenizer(_OWN_WORDS, tokenizer.to_str().encode())
