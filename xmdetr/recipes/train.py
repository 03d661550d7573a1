"""`train`: adapt to a language without any translated question."""

from dataclasses import replace
from itertools import chain

from xmdetr.batches.masked_text import MaskedTextSource
from xmdetr.data.corpus import Corpus
from xmdetr.engine.stream import Stream
from xmdetr.engine.trainer import Validation
from xmdetr.objectives.mlm import MlmObjective
from xmdetr.options import ENGLISH, PUBLISHED_MDETR, TrainOptions
from xmdetr.recipes import train_inputs
from xmdetr.recipes.caption_stream import CaptionSet
from xmdetr.recipes.english import train_english
from xmdetr.recipes.job import Job, started_job
from xmdetr.recipes.question_stream import QuestionSet, accuracy_validation
from xmdetr.recipes.switching import code_switcher, fully_switched, switched_texts

_EVAL_EVERY = 2000


def train(options: TrainOptions) -> None:
    train_inputs.require_inputs(options)
    with started_job("train", options, options.lang) as job:
        if job is None:
            return
        every = _EVAL_EVERY if options.eval_every is None else options.eval_every
        questions = None
        if options.qa_share:
            files = train_inputs.question_files(options)
            questions = QuestionSet("qa", files, options, job, options.val_size if every else 0)
        if questions and options.lang == ENGLISH:
            train_english(options, job, questions, every)
        else:
            _adapt(options, job, questions, every)


def _adapt(options: TrainOptions, job: Job, questions: QuestionSet | None, every: int) -> None:
    corpus, captions, shots, texts = None, None, None, []
    if options.mlm_share:
        corpus = Corpus(train_inputs.corpus_source(options))
        job.fingerprints["text"] = corpus.fingerprint()
        texts.append(corpus.distinct_words())
    if questions:
        switcher = code_switcher(questions.table, corpus, options, job)
        texts.append(switched_texts(questions.table, switcher))
    if options.contrastive_path:
        captions = CaptionSet(options, job)
        texts.append(captions.texts())
    if options.n_shot:
        shots = QuestionSet("shots", [(train_inputs.shot_file(options), ())], options, job)
        texts.append(shots.texts())

    model = job.load(options.load or PUBLISHED_MDETR)
    job.prepare_language(model, chain(*texts), lm_head=bool(corpus), projections=bool(captions))

    streams, validations = [], []
    if questions:
        streams.append(questions.stream(model, options.qa_share, switcher))
        held_out = fully_switched(questions.held_out, switcher)
        validations.append(accuracy_validation(model, held_out, every, job))
    if corpus:
        rows, per_update = model.embedding.row_of_token, job.run.samples_per_update
        source = MaskedTextSource(corpus, model.tokenizer, rows, per_update, options, job.ranks)
        streams.append(Stream("mlm", source, MlmObjective(model), options.mlm_share))
    if captions:
        stream, recall = captions.stream_and_validation(model, every, options.contrastive_share)
        streams.append(stream)
        validations.append(recall)
    if shots:
        streams.append(shots.stream(model, options.shot_share))
    job.fit(model, streams, options.max_steps, _combined(validations))


def _combined(validations: list[Validation]) -> Validation | None:
    """All are reported, and the first chooses. None of them sees a label in the new language."""
    if not validations:
        return None
    return replace(
        validations[0], run=lambda: {k: v for one in validations for k, v in one.run().items()}
    )
