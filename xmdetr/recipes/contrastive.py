"""`contrastive`: train on pictures with captions in two languages."""

from xmdetr.options import ContrastiveOptions
from xmdetr.recipes.caption_stream import CaptionSet
from xmdetr.recipes.job import run_folder, started_job


def contrastive(options: ContrastiveOptions) -> None:
    assert options.load is not None
    folder = run_folder(options, f"{options.lang}-contrastive")
    with started_job("contrastive", options, folder) as job:
        captions = CaptionSet(options, job)
        model = job.load(options.load)
        job.prepare_language(model, captions.texts(), projections=True)
        epoch = captions.updates_per_epoch
        every = epoch if options.eval_every is None else options.eval_every
        stream, validation = captions.stream_and_validation(model, every)
        job.fit(model, [stream], options.epochs * epoch, validation)
