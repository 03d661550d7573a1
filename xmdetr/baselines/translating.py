"""Translating many texts, so that a stopped job does only the rest."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import xxhash

from xmdetr.baselines.translator import Translator
from xmdetr.data.sampling import in_batches
from xmdetr.engine.progress import progress_bar
from xmdetr.files import locked
from xmdetr.stored.manifest import source_id

log = logging.getLogger(__name__)


@contextmanager
def translated(
    texts: Iterable[str], translator: Translator, output: Path, batch_size: int
) -> Iterator[dict[str, str]]:
    """Each batch is added to a journal, which is kept until the block has written `output`."""
    task = translator.task
    prefix = translator.prefix if translator.target_token else task.prefix
    model = source_id(Path(task.model)) or task.model
    how = (model, task.source_lang, task.lang, prefix, task.beams)
    key = xxhash.xxh3_64_hexdigest(repr(how).encode())
    journal = output.with_name(f".{output.name}.{key}.progress")
    lock = journal.with_suffix(".lock")
    with (
        locked(lock, f"Another job is writing {output}. Wait for it."),
        journal.open("a+b") as file,
    ):
        file.seek(0)
        whole = (kept := file.read())[: kept.rfind(b"\n") + 1]  # a kill may have cut the last line
        file.truncate(len(whole))
        done = {text: new for line in whole.splitlines() for text, new in json.loads(line).items()}
        waiting = sorted(set(texts) - done.keys(), key=lambda text: (-len(text), text))
        if done:
            log.info("Resuming after %d texts.", len(done))
        with progress_bar("Translating", len(waiting), shown=True) as advance:
            for batch in in_batches(waiting, batch_size):
                found = dict(zip(batch, translator(batch), strict=True))
                file.write(json.dumps(found).encode() + b"\n")
                file.flush()
                done |= found
                advance(len(batch), "")
    if blank := [text for text, new in done.items() if not new]:
        log.warning(
            "%d texts came out empty and stay as they were, such as %r.", len(blank), blank[0]
        )
    yield {text: new or text for text, new in done.items()}
    journal.unlink()
    lock.unlink(missing_ok=True)
