"""`evaluate`: score a file of predictions, or hand over to the code that runs a model."""

from pathlib import Path

from xmdetr.evaluation.results import describe, read_predictions, write_results
from xmdetr.evaluation.splits import read_split
from xmdetr.options import EvaluateOptions


def evaluate(options: EvaluateOptions) -> None:
    if options.predictions is None:
        from xmdetr.recipes.evaluate_model import evaluate_model  # scoring alone needs no PyTorch

        evaluate_model(options)
        return
    split = read_split(options, options.lang)
    answers, num_others = read_predictions(options.predictions, split.questions)
    results = describe(split, answers)
    results |= {"predictions": str(options.predictions), "predictions_left_aside": num_others}
    folder = options.output_dir or Path("results") / options.predictions.stem / split.label
    write_results(folder, results, answers, keep=options.predictions)
