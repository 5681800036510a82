"""Rebuild every sample model and corpus, and print how well each model imitates its teacher.

Usage: python -m sample_models.scripts.rebuild SOURCES

SOURCES holds lua/, zlib/, leveldb/ and jsoncpp/, each with a compile_commands.json at -Oz.
"""

import json
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import mlgoscope as ms
from mlgoscope.advisors import INLINER
from mlgoscope.core.tools import SAMPLES
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.engines.outputs import softmax
from mlgoscope.ir.graph import Graph
from mlgoscope.ir.specs import Array
from mlgoscope.lowering.driver import readable_tosa
from mlgoscope.models.loading import ModelSource, model_of
from mlgoscope.tuning.network import LOWEST, Network, quantiles
from sample_models.scripts import small_models
from sample_models.scripts.training import fit

INLINER_FEATURES = (
    "cost_estimate", "callee_basic_block_count", "callee_conditionally_executed_blocks",
    "callee_users", "caller_basic_block_count", "caller_conditionally_executed_blocks",
    "caller_users", "callsite_height", "nr_ctant_params", "node_count", "edge_count",
    "call_penalty", "unsimplified_common_instructions", "last_call_to_static_bonus",
)  # fmt: skip
EVICTION_FEATURES = (
    "use_def_density", "liverange_size", "nr_defs_and_uses", "weighed_reads_by_max",
    "weighed_writes_by_max", "hottest_bb_freq_by_max", "nr_broken_hints", "is_hint", "max_stage",
)  # fmt: skip


class Workshop:
    def __init__(self, sources: Path, scratch: Path) -> None:
        self.sources, self.scratch = sources, scratch

    def record(
        self, name: str, projects: Sequence[str], policy: ModelSource | None = None
    ) -> Corpus:
        for project in projects:
            flags = [] if policy is None else ["-O2"]
            ms.record(self.sources / project, self.scratch / name / project, policy, flags=flags)
        return ms.load_corpus([self.scratch / name / project for project in projects])

    def ship(self, name: str, projects: Sequence[str], policy: ModelSource | None = None) -> None:
        """Zip a recording without what serves only to resume it, which names local paths."""
        self.record(name, projects, policy)
        (SAMPLES / "corpora").mkdir(exist_ok=True)
        with zipfile.ZipFile(SAMPLES / "corpora" / f"sample-{name}-logs.zip", "w") as archive:
            for project in projects:
                for path in sorted((self.scratch / name / project).rglob("[!.]*.*")):
                    data = path.read_bytes()
                    if path.suffix == ".json":
                        fields = json.loads(data)
                        data = json.dumps(
                            {k: v for k, v in fields.items() if k not in ("inputs", "fingerprint")}
                        ).encode()
                    member = zipfile.ZipInfo(path.relative_to(self.scratch / name).as_posix())
                    archive.writestr(member, data, zipfile.ZIP_DEFLATED, 9)


def save(name: str, model: Graph | Network) -> None:
    graph = model.graph() if isinstance(model, Network) else model
    (SAMPLES / f"{name}.tosa.mlir").write_text(readable_tosa(graph))
    if isinstance(model, Network):
        (SAMPLES / f"{name}.onnx").write_bytes(model.onnx().SerializeToString())
        (SAMPLES / f"{name}.tflite").write_bytes(model.tflite())


def untrained(corpus: Corpus, features: Sequence[str]) -> tuple[Network, dict[str, Array]]:
    rows = corpus.to_columns(corpus.specs)
    names = [*features, *filter(None, [corpus.advisor.decision_kind.mask])]
    tables = {name: quantiles(rows[name]) for name in features}
    return Network(corpus.advisor, [corpus.specs[name] for name in names], tables), rows


def inliner(workshop: Workshop) -> None:
    network, rows = untrained(
        workshop.record("inliner", ["lua", "zlib", "jsoncpp"]), INLINER_FEATURES
    )
    wanted = np.eye(2)[rows[str(INLINER.default)].ravel()]
    network.layers = fit(
        network.normalised(rows), (64, 32, 2), lambda out, i: softmax(out) - wanted[i], 6000
    )
    save("sample-inliner", network)
    lua = workshop.record("inliner", ["lua"]).to_columns(["cost_estimate"])["cost_estimate"]
    save(
        "sample-inliner-next",
        replace(network, tables=network.tables | {"cost_estimate": quantiles(lua)}).graph(),
    )
    unseen = workshop.record("inliner", ["leveldb"])
    for name in ("sample-inliner", "sample-inliner-next", "three-features"):
        print(
            f"{name}: {ms.score(name, unseen).survey().summary()['heuristic']:.2%} of LevelDB's"
            f" {len(unseen):,} rows"
        )
    workshop.ship("inliner", ["leveldb", "zlib"])


def eviction(workshop: Workshop) -> None:
    teacher = model_of(small_models.lowest_density_rule(), "lowest density", "lowest density")
    network, rows = untrained(workshop.record("eviction-rule", ["lua"], teacher), EVICTION_FEATURES)
    legal = rows["mask"][:, 0] != 0
    wanted = _cheapest(rows)
    wanted = wanted / wanted.sum(axis=1, keepdims=True)

    def gradient(scores: Array, chosen: Array) -> Array:
        return np.asarray(softmax(np.where(legal[chosen], scores, LOWEST)) - wanted[chosen])

    network.layers = fit(network.normalised(rows), (40, 20, 1), gradient, 3000)
    save("sample-eviction", network)
    unseen = workshop.record("eviction-rule", ["zlib"], teacher)
    chosen = ms.score("sample-eviction", unseen).decisions
    right = _cheapest(unseen.to_columns(unseen.specs))[np.arange(len(chosen)), chosen]
    print(f"sample-eviction: {right.mean():.2%} of zlib's {len(unseen):,} rows")
    workshop.ship("eviction", ["zlib"], "sample-eviction")


def _cheapest(rows: dict[str, Array]) -> Array:
    """The slots that the rule could choose; often several are equal."""
    cost = np.where(rows["mask"] != 0, np.nan_to_num(rows["use_def_density"], nan=2), np.inf)[:, 0]
    return np.asarray(cost == cost.min(axis=1, keepdims=True))


def priority(workshop: Workshop) -> None:
    teacher = model_of(small_models.longest_first_rule(), "longest first", "longest first")
    network, rows = untrained(
        workshop.record("priority-rule", ["lua"], teacher), ("li_size", "stage", "weight")
    )
    inputs = network.normalised(rows)
    network.layers = fit(inputs, (32, 16, 1), lambda out, i: out - inputs[i, :, 0], 4000)
    weights, bias = network.layers[-1]
    network.layers[-1] = (weights * 1000, bias * 1000)  # LLVM truncates a priority to an integer.
    save("sample-priority", network)
    unseen = workshop.record("priority-rule", ["zlib"], teacher)
    both = pd.DataFrame(
        {
            "model": ms.score("sample-priority", unseen).decisions,
            "rule": unseen.to_frame()["li_size"],
        }
    )
    correlation = both["model"].rank().corr(both["rule"].rank())
    print(f"sample-priority: rank correlation {correlation:.4f} on zlib's {len(unseen):,} rows")
    workshop.ship("priority", ["zlib"], "sample-priority")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    save("three-features", small_models.three_features())
    save("always-inline", small_models.always_inline())
    save("first-unmasked", small_models.first_unmasked())
    with tempfile.TemporaryDirectory() as scratch:
        for build in (inliner, eviction, priority):
            build(Workshop(Path(sys.argv[1]), Path(scratch)))


if __name__ == "__main__":
    main()
