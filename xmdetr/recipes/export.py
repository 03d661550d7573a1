"""`export`: a pack in the forms that other code reads."""

from mdetr.errors import UserError
from xmdetr.data.answers import answer_file_name
from xmdetr.files import write_json, written_whole
from xmdetr.language.adapters import save_adapter
from xmdetr.options import ExportOptions
from xmdetr.stored.ownership import require_outside_runs
from xmdetr.vqa.loading import load_mdetr
from xmdetr.vqa.mdetr.published import write_published


def export(options: ExportOptions) -> None:
    folder = options.output_dir
    if folder.is_file() or any(folder.glob("*")):
        raise UserError(f"{folder} is not empty. Choose a new --output_dir.")
    require_outside_runs(folder)
    model = load_mdetr(options.load, options, "exported. Share the pack itself")
    if model.bridge:
        raise UserError(
            f"{options.load} is a bridge pack, which the published layout has no place for. "
            "Share the pack itself, or train with --recipe default."
        )
    with written_whole(folder) as scratch:
        answers = answer_file_name(model.mdetr.config.split_qa_heads)
        write_json(scratch / answers, model.answers.as_published())
        write_published(model, scratch / "checkpoint.pth")
        if model.reduction_factor:
            save_adapter(model.mdetr.text_encoder, model.reduction_factor, scratch / "adapter")
    print(f"Wrote {', '.join(sorted(str(path) for path in folder.iterdir()))}")
