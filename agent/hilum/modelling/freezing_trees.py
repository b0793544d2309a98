"""The trees of scikit-learn, XGBoost and LightGBM in one form."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hilum.bundles.steps import Matrix, Step, run


class _Tree(NamedTuple):
    """By node. Children come after their parent, and a leaf's are -1."""

    columns: Any
    left: Any
    right: Any
    limits: Any
    leaves: Matrix


def tree_steps(name: str, fitted: Any, example: Matrix) -> list[Step]:
    """To probabilities for a tree or a forest, and to margins for boosting."""
    if name == "lightgbm":
        return [_joined(list(_lightgbm(fitted)))]
    trees = _xgboost(fitted) if name == "xgboost" else _scikit_learn(name, fitted)
    steps = [Step.of("round_to_float32"), _joined(list(trees))]
    if name == "xgboost":
        bias = fitted.predict(example, output_margin=True).ravel() - run(steps, example)[0]
        steps.append(Step.of("linear", weights=np.eye(len(bias)), bias=bias))
    return steps


def _scikit_learn(name: str, fitted: Any) -> Iterator[_Tree]:
    members, count = getattr(fitted, "estimators_", [fitted]), len(fitted.classes_)
    for place, member in enumerate(members):
        tree = member.tree_
        leaves = tree.value[:, 0] / len(members)
        if name == "adaboost":  # SAMME
            votes = np.where(np.eye(count, dtype=bool)[leaves.argmax(axis=1)], 1, -1 / (count - 1))
            leaves = votes * fitted.estimator_weights_[place] / fitted.estimator_weights_.sum() / (count - 1)
        yield _Tree(tree.feature, tree.children_left, tree.children_right, tree.threshold, leaves)


def _xgboost(fitted: Any) -> Iterator[_Tree]:
    model = json.loads(fitted.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]
    outputs = np.eye(max(model["tree_info"]) + 1)
    for tree, output in zip(model["trees"], model["tree_info"], strict=True):
        conditions = np.float32(tree["split_conditions"])  # at a leaf, its value
        limits = np.nextafter(conditions, np.float32(-np.inf))  # XGBoost goes left only below the condition
        leaves = np.outer(conditions, outputs[output])
        yield _Tree(tree["split_indices"], tree["left_children"], tree["right_children"], limits, leaves)


def _lightgbm(fitted: Any) -> Iterator[_Tree]:
    model = fitted.booster_.dump_model()
    outputs = np.eye(model["num_tree_per_iteration"])
    for place, tree in enumerate(model["tree_info"]):
        nodes, rows = [tree["tree_structure"]], []
        for node in nodes:  # which grows
            if "leaf_value" in node:
                rows.append((0, -1, -1, 0.0, node["leaf_value"]))
            else:
                rows.append((node["split_feature"], len(nodes), len(nodes) + 1, node["threshold"], 0.0))
                nodes += [node["left_child"], node["right_child"]]
        columns, left, right, limits, values = zip(*rows, strict=True)
        yield _Tree(columns, left, right, limits, np.outer(values, outputs[place % len(outputs)]))


def _joined(trees: list[_Tree]) -> Step:
    roots = np.cumsum([0, *(len(tree.leaves) for tree in trees[:-1])])
    nodes = [
        np.column_stack(tree[:3]) + np.array([0, root, root]) for tree, root in zip(trees, roots, strict=True)
    ]
    return Step.of(
        "trees",
        roots=roots,
        nodes=np.concatenate(nodes),
        limits=np.concatenate([tree.limits for tree in trees]),
        leaves=np.concatenate([tree.leaves for tree in trees]),
    )
