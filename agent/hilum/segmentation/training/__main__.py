"""`python -m hilum.segmentation.training`"""

import argparse
import json
import logging
from pathlib import Path

from hilum.segmentation.training.evaluation import evaluate
from hilum.segmentation.training.recipe import Recipe, train
from hilum.segmentation.training.workflow import cross_validate, packed


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m hilum.segmentation.training")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in {
        "pack": "write the cases to OUT/cases.npz, which may stand in for DATA",
        "train": "train the three networks into OUT, or go on with an interrupted run",
        "evaluate": "score the folds in OUT/fold*, each on the patients that it left out",
        "cross-validate": "train every fold into OUT/fold*, then evaluate",
    }.items():
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument("data", type=Path, help="a folder of <set>/<case>/, or a packed file")
        command.add_argument("--out", type=Path, required=True)
        if name != "pack":
            command.add_argument("--device", default="auto")
        if name in ("train", "cross-validate"):
            command.add_argument("--seed", type=int, default=0)
            command.add_argument("--length", type=float, default=1.0, help="multiplies the steps")
            command.add_argument("--batch", type=float, default=1.0, help="multiplies the batch sizes")
            command.add_argument("--start", help="a folder of weights to fine-tune")
        if name == "train":
            command.add_argument("--fold", type=int, help="leave this fold's patients out")
    options = vars(parser.parse_args(arguments))
    name, data, out, device = (options.pop(key, None) for key in ("command", "data", "out", "device"))
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    try:
        recipe = Recipe(**options)
        cases = packed(data, out)
        if name == "train":
            train(cases, out, recipe, device)
        elif name == "evaluate":
            print(json.dumps(evaluate(cases, out, device), indent=2))
        elif name == "cross-validate":
            print(json.dumps(cross_validate(cases, out, recipe, device), indent=2))
    except (ValueError, OSError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
