"""`submit`: run what is missing of a sweep, or say where it stands."""

import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

from mdetr.errors import UserError
from xmdetr.cluster.ledger import Ledger
from xmdetr.cluster.local import run_here
from xmdetr.cluster.options import SubmitOptions
from xmdetr.cluster.parsing import parsed_options
from xmdetr.cluster.plan import Task, plan
from xmdetr.cluster.slurm import enqueue, require_slurm
from xmdetr.cluster.status import Status, outdated, still_to_run, survey, table
from xmdetr.cluster.sweep import Sweep, read_sweep
from xmdetr.data import locations
from xmdetr.downloads import is_remote
from xmdetr.engine.gpus import given_gpus
from xmdetr.evaluation.splits import split_file
from xmdetr.recipes.train_inputs import require_finetuning_inputs, require_inputs
from xmdetr.stored.run_config import defaults_as_begun

log = logging.getLogger(__name__)


def submit(options: SubmitOptions) -> None:
    default_gpus = 0 if options.local and not given_gpus() else 1
    sweep = read_sweep(options.sweep, options.output_dir, options.data, default_gpus)
    tasks, ledger = plan(sweep), Ledger(sweep.output_dir)
    if options.status:
        _show(survey(tasks, ledger))
        return
    if not (options.local or options.dry_run):
        require_slurm()
    missing = still_to_run(survey(tasks, ledger))
    if options.dry_run:
        for task in missing:
            after = f", after {task.parent.name}" if task.parent else ""
            print(f"# {task.name}: {task.resources}{after}\nxmdetr {shlex.join(task.arguments)}")
        print(f"# {len(missing)} of {len(tasks)} jobs would be started.", flush=True)
    _check(sweep, missing, options.local)
    if options.dry_run:
        return
    with ledger.submitting():
        statuses = survey(tasks, ledger)
        missing = still_to_run(statuses)
        if not options.local:
            enqueue(missing, statuses, ledger)
            log.info("Queued %d jobs. To stop: scancel --name %s", len(missing), ledger.job_name)
        elif any(status.is_active for status in statuses.values()):
            raise UserError(f"{ledger.root} has jobs under way. Wait for them, or cancel them.")
        else:
            run_here(missing, ledger)
    _show(statuses := survey(tasks, ledger))
    if options.local and still_to_run(statuses):
        raise UserError("The sweep is not finished. Run this again to do what is missing.")


def _show(statuses: dict[Task, Status]) -> None:
    print(table(statuses), flush=True)
    if lines := outdated(statuses):
        remedy = "To apply the change, remove those runs and the later ones made from them."
        log.warning("\n".join([*lines, remedy]))


def _check(sweep: Sweep, tasks: Sequence[Task], is_local: bool) -> None:
    """All that would otherwise be found wrong after hours in the queue."""
    for task, options in zip(tasks, parsed_options(sweep, tasks), strict=True):
        place = f"{sweep.path}, {task.stage} for {options.lang}"
        if is_local and task.resources.nodes > 1:
            raise UserError(f"{place}: --local has one node. Set nodes to 1 in resources.")
        if task.resources.gpus and options.device == "cpu":
            log.warning("%s: device is cpu, so its GPUs stay idle. Set gpus to 0.", place)
        missing = locations.Missing()
        if not task.parent and options.load and not is_remote(options.load):
            missing.check(Path(options.load), "The model", "load")
        if task.stage == "contrastive":
            missing.check(options.contrastive_path, "Captions", "contrastive_path")
        elif task.stage == "evaluate":
            missing.check(options.vg_img_path, "Pictures", "vg_img_path", locations.PICTURES_HELP)
            file = split_file(options, options.lang)
            missing.check(file, "Questions", "gqa_ann_path", locations.XGQA_HELP)
        try:
            missing.report()
            if task.stage == "train":
                begun = defaults_as_begun(task.folder, "train", options.recipe)
                require_inputs(options.filled(options.recipe_defaults() | begun))
            if task.stage == "finetune":
                require_finetuning_inputs(options)
        except UserError as error:
            raise UserError(f"{place}: {error}") from None
