"""A new baseline, or a stored one."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from mdetr.config import UNIFIED_HEAD
from mdetr.errors import UserError
from mdetr.weights import check_weights
from xmdetr.baselines.config import BaselineConfig
from xmdetr.baselines.model import Baseline
from xmdetr.data.answers import UNKNOWN, AnswerList
from xmdetr.data.question_table import QuestionTable
from xmdetr.data.regions import RegionFeatures
from xmdetr.language.tokenizer import BERT_SPECIAL, ROBERTA_SPECIAL, TextTokenizer
from xmdetr.options import BaselineName, BaselineOptions
from xmdetr.vqa.pack import Pack
from xmdetr.vqa.stock import lasting_name

_OWN_WORDS = "the training questions' words"
_MOST_WORDS = 30_000


def new_baseline(
    options: BaselineOptions, table: QuestionTable, regions: RegionFeatures | None
) -> Baseline:
    text_encoder = options.text_encoder_type and lasting_name(options.text_encoder_type)
    config = BaselineConfig(
        name=options.name,
        backbone=None if regions else lasting_name(str(options.backbone)),
        region_width=regions.shape[1] - 4 if regions else 0,
        picture_size=options.picture_size,
        grid=options.grid,
        text_encoder_type=text_encoder,
        max_tokens=options.max_seq_length,
        hidden_dim=options.hidden_dim or 0,
        nheads=options.nheads or 0,
        layers=options.layers or 0,
        picture_as_state=options.picture_as_state,
        multi_label=options.loss == "bce",
        multiple_choice=table.has_any("choices"),
    )
    if text_encoder:
        tokenizer = TextTokenizer(text_encoder, special=_special_tokens(options.name))
    else:
        offered = table.column("choices").combine_chunks().flatten().unique().to_pylist()
        tokenizer = _word_tokenizer([*table.column("text").to_pylist(), *offered])
    return Baseline(config, tokenizer, _answer_list(options, table), regions)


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
    weights = pack.weights()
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


def _answer_list(options: BaselineOptions, table: QuestionTable) -> AnswerList:
    if options.answers:
        answers = AnswerList.read(options.answers)
        if UNIFIED_HEAD not in answers.sizes:
            raise UserError(f"{options.answers} lists answers by type. Give a single list.")
        return answers
    counts = Counter(dict(sorted(table.answer_counts().items())))
    del counts[UNKNOWN]
    commonest = [answer for answer, _ in counts.most_common(options.top_answers)]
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
