"""`translate`: a question or caption file in another language."""

import fcntl
import json
import logging
import os
from collections.abc import Iterable
from pathlib import Path

import xxhash
from msgspec.structs import replace

from mdetr.errors import UserError
from xmdetr.data.captions import read_captions
from xmdetr.data.gqa import gqa_entry
from xmdetr.data.question_files import read_questions
from xmdetr.data.sampling import in_batches
from xmdetr.engine.progress import progress_bar
from xmdetr.files import write_json
from xmdetr.options import ENGLISH, TranslateOptions
from xmdetr.stored.manifest import source_id

log = logging.getLogger(__name__)


def translate(options: TranslateOptions) -> None:
    output = options.output
    _require_new(output)
    content: object
    if options.questions:
        questions = list(read_questions(options.questions))
        new, journal = _translations((question.text for question in questions), options)
        content = {q.id: gqa_entry(replace(q, text=new[q.text])) for q in questions}
    else:
        assert options.captions is not None
        if options.source_lang != ENGLISH:
            raise UserError("Captions are translated from English. Drop --source_lang.")
        captions = read_captions(options.captions, ENGLISH, options.caption_img_path, "train", ())
        pairs = [(caption.picture, caption.english or caption.text) for caption in captions]
        new, journal = _translations((text for _, text in pairs), options)
        content = [
            {
                "caption_new": new[text],
                "caption_en": text,
                "image": os.path.relpath(Path(picture).resolve(), output.resolve().parent),
            }
            for picture, text in pairs
        ]
    _require_new(output)  # hours may have passed; the journal keeps their work
    write_json(output, content, indent=None)
    journal.unlink()
    print(f"Wrote {output}")


def _require_new(output: Path) -> None:
    """Not even our own is replaced, since people correct translations by hand."""
    if os.path.lexists(output):
        raise UserError(f"{output} exists. Move it, or choose another --output.")


def _translations(texts: Iterable[str], options: TranslateOptions) -> tuple[dict[str, str], Path]:
    """Each batch is added to a journal, which is named by all that decides a translation."""
    from xmdetr.baselines.translator import Translator  # bad input need not wait for PyTorch
    from xmdetr.engine.hardware import choose_hardware

    translator = Translator(options, choose_hardware(options.device, options.precision))
    prefix = translator.prefix if translator.target_token else options.prefix
    model = source_id(Path(options.model)) or options.model
    how = (model, options.source_lang, options.lang, prefix, options.beams)
    key, output = xxhash.xxh3_64_hexdigest(repr(how).encode()), options.output
    journal = output.with_name(f".{output.name}.{key}.progress")
    output.parent.mkdir(parents=True, exist_ok=True)
    with journal.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"Another job is writing {output}. Wait for it.") from None
        file.seek(0)
        whole = (kept := file.read())[: kept.rfind(b"\n") + 1]  # a kill may have cut the last line
        file.truncate(len(whole))
        done = {text: new for line in whole.splitlines() for text, new in json.loads(line).items()}
        waiting = sorted(set(texts) - done.keys(), key=lambda text: (-len(text), text))
        if done:
            log.info("Resuming after %d texts.", len(done))
        with progress_bar("Translating", len(waiting), shown=True) as advance:
            for batch in in_batches(waiting, options.batch_size):
                found = dict(zip(batch, translator(batch), strict=True))
                file.write(json.dumps(found).encode() + b"\n")
                file.flush()
                done |= found
                advance(len(batch), "")
    if blank := [text for text, new in done.items() if not new]:
        log.warning(
            "%d texts came out empty and stay as they were, such as %r.", len(blank), blank[0]
        )
    return {text: new or text for text, new in done.items()}, journal
