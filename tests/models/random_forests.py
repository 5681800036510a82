"""Random tree ensembles in each of ONNX's forms, and rows that meet their thresholds."""

import numpy as np
from onnx import helper, numpy_helper

FEATURES = 3
MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER"]
_THRESHOLDS = [-np.inf, -2.5, -2, -0.1, 0, 1 / 3, 1, 2, 3, 40, 2**24 + 1, np.inf]


def probing_rows(rng, dtype, rows=400):
    """Every value is at or beside a threshold, or is NaN."""
    if np.dtype(dtype).kind == "i":
        values = np.add.outer([-2, 0, 3, 40, 2**24 + 1], [-1, 0, 1]).ravel()
    else:
        at = np.array([*_THRESHOLDS, *np.float32(_THRESHOLDS)], dtype)
        beside = [np.nextafter(at, end) for end in (-np.inf, np.inf)]
        values = np.concatenate([at, *beside, [np.nan] * 6, [-0.0]])
    return rng.choice(values, (rows, FEATURES)).astype(dtype)


def _trees(rng, modes):
    """Nodes as dicts, each tree's root first. Trees are uneven, and some are a single leaf."""
    nodes = []

    def grow(tree, levels):
        node = {"tree": tree, "id": len(nodes), "mode": "LEAF"}
        nodes.append(node)
        if levels and rng.random() < 0.8:
            node |= {
                "mode": str(rng.choice(modes)),
                "feature": int(rng.integers(FEATURES)),
                "threshold": float(rng.choice(_THRESHOLDS)),
                "nan": int(rng.integers(2)),
                "true": grow(tree, levels - 1),
                "false": grow(tree, levels - 1),
            }
        return node

    return nodes, [grow(tree, rng.integers(1, 7)) for tree in range(rng.integers(1, 9))]


def _floats(name, values, dtype):
    if dtype == np.float64:
        return {f"{name}_as_tensor": numpy_helper.from_array(np.array(values, dtype))}
    return {name: [float(value) for value in values]}


def named_ensemble(rng, dtype, prefix, scores, lowest, bases, **settings):
    """A classifier or a regressor. Each leaf has a weight of `lowest` to 1 for each of `scores`."""
    nodes, roots = _trees(rng, MODES[:-1] if rng.random() < 0.7 else [rng.choice(MODES[:-1])])
    weighted = [(node, score) for node in nodes if node["mode"] == "LEAF" for score in scores]
    weights = rng.uniform(lowest, 1, len(weighted)) / len(roots)
    attributes = {
        "nodes_treeids": [n["tree"] for n in nodes],
        "nodes_nodeids": [n["id"] for n in nodes],
        "nodes_modes": [f"BRANCH_{n['mode']}" if "true" in n else "LEAF" for n in nodes],
        "nodes_featureids": [n.get("feature", 0) for n in nodes],
        "nodes_truenodeids": [n.get("true", nodes[0])["id"] for n in nodes],
        "nodes_falsenodeids": [n.get("false", nodes[0])["id"] for n in nodes],
        "nodes_missing_value_tracks_true": [n.get("nan", 0) for n in nodes],
        **_floats("nodes_values", [n.get("threshold", 0) for n in nodes], dtype),
        f"{prefix}_treeids": [node["tree"] for node, _ in weighted],
        f"{prefix}_nodeids": [node["id"] for node, _ in weighted],
        f"{prefix}_ids": [score for _, score in weighted],
        **_floats(f"{prefix}_weights", weights, dtype),
        **(_floats("base_values", rng.uniform(-0.2, 0.2, bases), dtype) if bases else {}),
    }
    kind, outputs = ("Classifier", ["label", "y"]) if prefix == "class" else ("Regressor", ["y"])
    return helper.make_node(
        f"TreeEnsemble{kind}", ["X"], outputs, domain="ai.onnx.ml", **attributes, **settings
    )


def numbered_ensemble(rng, dtype, targets, **settings):
    """Opset 5's form, in which a single leaf is a branch with that leaf on both sides."""
    nodes, roots = _trees(rng, MODES)
    stubs = {
        root["id"]: {"id": -1 - root["id"], "mode": "LEQ", "true": root, "false": root}
        for root in roots
        if root["mode"] == "LEAF"
    }
    branches = [*stubs.values(), *(node for node in nodes if node["mode"] != "LEAF")]
    leaves = [stub["true"] for stub in stubs.values()]
    leaves += [node for node in nodes if node["mode"] == "LEAF" and node["id"] not in stubs]
    places = {node["id"]: place for group in (branches, leaves) for place, node in enumerate(group)}
    members = [
        value
        for node in branches
        if node["mode"] == "MEMBER"
        for value in (*rng.choice([-2, 0, 1, 2, 3, 40], rng.integers(1, 5), replace=False), np.nan)
    ]
    tensors = {
        "nodes_modes": np.array([MODES.index(node["mode"]) for node in branches], np.uint8),
        "nodes_splits": np.array([node.get("threshold", 0) for node in branches], dtype),
        "leaf_weights": rng.normal(size=len(leaves)).astype(dtype),
        **({"membership_values": np.array(members, dtype)} if members else {}),
    }
    for side in ("true", "false"):
        settings[f"nodes_{side}nodeids"] = [places[node[side]["id"]] for node in branches]
        settings[f"nodes_{side}leafs"] = [int(node[side]["mode"] == "LEAF") for node in branches]
    return helper.make_node(
        "TreeEnsemble",
        ["X"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=targets,
        tree_roots=[places[stubs.get(root["id"], root)["id"]] for root in roots],
        nodes_featureids=[node.get("feature", 0) for node in branches],
        nodes_missing_value_tracks_true=[node.get("nan", 0) for node in branches],
        leaf_targetids=rng.integers(targets, size=len(leaves)).tolist(),
        **{name: numpy_helper.from_array(values) for name, values in tensors.items()},
        **settings,
    )


def model_bytes(node, dtype, output):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    is_numbered = node.op_type == "TreeEnsemble"
    result = helper.np_dtype_to_tensor_dtype(np.dtype("i8" if output == "label" else "f4"))
    graph = helper.make_graph(
        [node],
        "forest",
        [helper.make_tensor_value_info("X", element, ["N", FEATURES])],
        [helper.make_tensor_value_info(output, element if is_numbered else result, None)],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3 + 2 * is_numbered)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
