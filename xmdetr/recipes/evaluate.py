"""`evaluate`: score a file of predictions, or hand over to the code that runs a model."""

from pathlib import Path

from xmdetr.evaluation.results import describe, read_predictions, write_results
from xmdetr.evaluation.splits import read_split
from xmdetr.options import EvaluateOptions
from xmdetr.stored import identity
from xmdetr.stored.manifest import source_id
from xmdetr.stored.results import free_folder


def evaluate(options: EvaluateOptions) -> None:
    if options.predictions is None:
        from xmdetr.recipes.evaluate_model import evaluate_model  # scoring alone needs no PyTorch

        evaluate_model(options)
        return
    split = read_split(options, options.lang)
    source = (str(options.predictions), source_id(options.predictions))
    usual = Path("results") / options.predictions.stem / split.label
    folder = options.output_dir or free_folder(usual, (split.path, split.id), source)
    answers, num_others = read_predictions(options.predictions, split.questions)
    results = describe(split, answers)
    results |= {"predictions": source[0], "predictions_left_aside": num_others}
    results |= {"source_id": source[1], "model_id": identity.of_value(answers)}
    write_results(folder, results, answers, keep=options.predictions)
