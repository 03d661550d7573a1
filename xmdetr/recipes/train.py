"""`train`: adapt to a language without any translated question."""

from dataclasses import replace
from itertools import chain

from mdetr.errors import UserError
from xmdetr.batches.masked_text import MaskedTextSource
from xmdetr.data.corpus import Corpus
from xmdetr.data.locations import dictionary_files
from xmdetr.engine.stream import Stream
from xmdetr.engine.trainer import Validation
from xmdetr.language.dictionary import first_translations
from xmdetr.language.orthography import Casing
from xmdetr.objectives.mlm import MlmObjective
from xmdetr.options import ENGLISH, PUBLISHED_MDETR, TrainOptions
from xmdetr.recipes import train_inputs
from xmdetr.recipes.caption_stream import CaptionSet
from xmdetr.recipes.defaults import training_defaults
from xmdetr.recipes.english import train_english
from xmdetr.recipes.job import Job, run_folder, started_job
from xmdetr.recipes.question_stream import QuestionSet, answer_validation
from xmdetr.recipes.switching import code_switcher, fully_switched, switched_texts
from xmdetr.recipes.teacher import Distillation, load_teacher
from xmdetr.vqa.english_model import EnglishModel


def train(options: TrainOptions) -> None:
    folder = run_folder(options, options.lang)
    options = options.filled(defaults := training_defaults(options, folder))
    train_inputs.require_inputs(options)
    with started_job("train", options, folder, defaults) as job:
        every = options.eval_every or 0
        questions = None
        if options.reads_questions:
            files, held = train_inputs.question_files(options), options.val_size if every else 0
            questions = QuestionSet("qa", files, options, job, held, bool(options.qa_share))
        if questions and options.lang == ENGLISH:
            train_english(options, job, questions, every)
        else:
            _adapt(options, job, questions, every)


def _adapt(options: TrainOptions, job: Job, questions: QuestionSet | None, every: int) -> None:
    corpus, captions, shots, dictionary, texts = None, None, None, None, []
    if options.mlm_share or options.mlm_dir:
        corpus = Corpus(train_inputs.corpus_source(options))
        job.inputs |= job.ranks.on_first(corpus.inputs)
        texts += [corpus.distinct_words()] if options.mlm_share else []
    if questions:
        casing = Casing(corpus.sample if corpus else [])
        switcher = code_switcher(questions.table, casing, options, job)
        dictionary = switcher.dictionary
        texts.append(switched_texts(questions.table, switcher))
    if options.contrastive_path:
        captions = CaptionSet(options, job)
        texts.append(captions.texts())
    if options.n_shot:
        shots = QuestionSet("shots", [(train_inputs.shot_file(options), ())], options, job)
        texts.append(shots.texts())

    model = job.load(options.load or PUBLISHED_MDETR)
    _check_recipe(model, options)
    is_new = not model.is_adapted
    job.prepare_language(
        model, chain(*texts), bool(options.mlm_share), bool(captions), options.recipe, dictionary
    )

    streams, validations = [], []
    if questions:
        files = dictionary_files(options.code_switch_path, options.lang)
        model.translations = first_translations(files, model.answers.wanted(), casing)
        teacher = load_teacher(model, options, job) if options.distill_share or every else None
        if options.qa_share:
            streams.append(questions.stream(model, options.qa_share, switcher))
            held_out = fully_switched(questions.held_out, switcher)
            originals = (teacher.model, questions.held_out) if teacher else None
            validations.append(answer_validation(model, held_out, every, job, originals=originals))
        if teacher and options.distill_share:
            distillation = Distillation(model, teacher, questions, switcher, options, job)
            if is_new and model.bridge and options.bridge_questions and not job.run.begun:
                distillation.start_bridge(options.bridge_questions)
            streams.append(distillation.stream(options.distill_share))
            validations.append(distillation.validation(every))
    if corpus and options.mlm_share:
        rows, per_update = model.embedding.row_of_token, job.run.samples_per_update
        source = MaskedTextSource(corpus, model.tokenizer, rows, per_update, options, job.ranks)
        streams.append(Stream("mlm", source, MlmObjective(model), options.mlm_share))
    if captions:
        stream, recall = captions.stream_and_validation(model, every, options.contrastive_share)
        streams.append(stream)
        validations.append(recall)
    if shots:
        streams.append(shots.stream(model, options.shot_share))
    muon = options.adapter_optimizer == "muon"
    job.fit(model, streams, options.max_steps, _combined(validations), muon=muon)


def _check_recipe(model: EnglishModel, options: TrainOptions) -> None:
    if model.is_adapted and (options.recipe == "bridge") != bool(model.bridge):
        remedy = "Give --recipe bridge" if model.bridge else "Load the English model"
        raise UserError(f"--recipe {options.recipe} cannot continue {options.load}. {remedy}.")


def _combined(validations: list[Validation]) -> Validation | None:
    """All are reported, and the first chooses. None of them sees a label in the new language."""
    if not validations:
        return None
    return replace(
        validations[0],
        run=lambda: {k: v for one in validations for k, v in one.run().items()},
        inputs={k: v for one in validations for k, v in one.inputs.items()},
    )
