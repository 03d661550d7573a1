"""`xmdetr export`."""

from dataclasses import dataclass, field
from pathlib import Path

from mdetr.errors import require
from xmdetr.files import write_json, written_whole
from xmdetr.options.common import ModelOptions
from xmdetr.stored.ownership import require_outside_runs


@dataclass(frozen=True, kw_only=True)
class ExportOptions(ModelOptions):
    """Write a pack as a checkpoint in the published layout, and its adapter on its own."""

    # A language pack, a run folder or a hub name.
    load: str = field()
    # A new folder for checkpoint.pth and adapter/.
    output_dir: Path


def export(options: ExportOptions) -> None:
    from xmdetr.data.answers import answer_file_name
    from xmdetr.language.adapters import save_adapter
    from xmdetr.vqa.loading import ModelLoader
    from xmdetr.vqa.mdetr.published import write_published

    folder = options.output_dir
    is_free = not (folder.is_file() or any(folder.glob("*")))
    require(is_free, f"{folder} is not empty. Choose a new --output_dir.")
    require_outside_runs(folder)
    model = options.given_to(ModelLoader).load_mdetr(
        options.load, "exported. Share the pack itself"
    )
    require(
        not model.bridge,
        f"{options.load} is a bridge pack, which the published layout has no place for. "
        "Share the pack itself, or train with --recipe default.",
    )
    with written_whole(folder) as scratch:
        answers = answer_file_name(model.mdetr.config.split_qa_heads)
        write_json(scratch / answers, model.answers.as_published())
        write_published(model, scratch / "checkpoint.pth")
        if model.reduction_factor:
            save_adapter(model.mdetr.text_encoder, model.reduction_factor, scratch / "adapter")
    print(f"Wrote {', '.join(sorted(str(path) for path in folder.iterdir()))}")
