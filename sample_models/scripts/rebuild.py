"""Make the sample models and corpora again, and print how well each model does."""

import json
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd

import mlgoscope as ms
from mlgoscope.advisors import INLINER
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.ir.graph import Graph
from mlgoscope.ir.specs import Array
from mlgoscope.lowering.driver import readable_tosa
from mlgoscope.models.loading import ModelSource, model_of
from mlgoscope.tuning.fitting import Fitter, as_two_logits
from mlgoscope.tuning.network import Network, quantiles
from sample_models.scripts import small_models, tuned
from sample_models.scripts.network import as_tflite

KINDS = ("inliner", "eviction", "priority", "size", "spills", "rules", "contest")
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
    def __init__(self, sources: Path, output: Path, scratch: Path) -> None:
        self.sources, self.output, self.scratch = sources, output, scratch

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
        (self.output / "corpora").mkdir(exist_ok=True)
        with zipfile.ZipFile(self.output / "corpora" / f"sample-{name}-logs.zip", "w") as archive:
            for project in projects:
                for path in sorted((self.scratch / name / project).rglob("[!.]*.*")):
                    if path.suffix not in (".log", ".json"):
                        continue
                    data = path.read_bytes()
                    if path.suffix == ".json":
                        fields = json.loads(data)
                        data = json.dumps(
                            {k: v for k, v in fields.items() if k not in ("inputs", "fingerprint")}
                        ).encode()
                    member = zipfile.ZipInfo(path.relative_to(self.scratch / name).as_posix())
                    archive.writestr(member, data, zipfile.ZIP_DEFLATED, 9)

    def save(self, name: str, model: Graph | Network) -> Path:
        graph, path = (
            model.graph() if isinstance(model, Network) else model,
            self.output / f"{name}.tosa.mlir",
        )
        path.write_text(readable_tosa(graph))
        if isinstance(model, Network):
            (self.output / f"{name}.onnx").write_bytes(model.onnx().SerializeToString())
            (self.output / f"{name}.tflite").write_bytes(as_tflite(model))
        return path


def untrained(corpus: Corpus, features: Sequence[str]) -> tuple[Network, dict[str, Array]]:
    rows = corpus.to_columns(corpus.specs)
    names = [*features, *filter(None, [corpus.advisor.decision_kind.mask])]
    tables = {name: quantiles(rows[name]) for name in features}
    return Network(corpus.advisor, [corpus.specs[name] for name in names], tables), rows


def inliner(workshop: Workshop) -> None:
    network, rows = untrained(
        workshop.record("inliner", ["lua", "zlib", "jsoncpp"]), INLINER_FEATURES
    )
    wanted = rows[str(INLINER.default)].ravel() != 0
    layers = Fitter((64, 32)).fit(network.normalised(rows)[:, 0], wanted, 3000)
    network = replace(network, layers=as_two_logits(layers))
    lua = workshop.record("inliner", ["lua"]).to_columns(["cost_estimate"])["cost_estimate"]
    drifted = replace(network, tables=network.tables | {"cost_estimate": quantiles(lua)})
    unseen = workshop.record("inliner", ["leveldb"])
    for path in (
        workshop.save("sample-inliner", network),
        workshop.save("sample-inliner-next", drifted.graph()),
        workshop.save("three-features", small_models.three_features()),
    ):
        agreement = ms.score(path, unseen).survey().summary()["heuristic"]
        print(f"{path.name}: {agreement:.2%} of LevelDB's {len(unseen):,} rows")
    workshop.save("always-inline", small_models.always_inline())
    workshop.ship("inliner", ["leveldb", "zlib"])


def eviction(workshop: Workshop) -> None:
    teacher = model_of(small_models.lowest_density_rule(), "lowest density", "lowest density")
    network, rows = untrained(workshop.record("eviction-rule", ["lua"], teacher), EVICTION_FEATURES)
    legal = rows["mask"][:, 0] != 0
    # A slot's score falls as its density's rank rises. The rule takes NaN for the densest of all.
    inputs, is_nan = network.normalised(rows), np.isnan(rows["use_def_density"][:, 0])
    wanted = -10 * np.where(is_nan, 1, inputs[..., 0])
    layers = Fitter((40, 20), classifies=False).fit(inputs[legal], wanted[legal], 10_000)
    path = workshop.save("sample-eviction", replace(network, layers=layers))
    workshop.save("first-unmasked", small_models.first_unmasked())
    unseen = workshop.record("eviction-rule", ["zlib"], teacher)
    chosen = ms.score(path, unseen).decisions
    right = _cheapest(unseen.to_columns(unseen.specs))[np.arange(len(chosen)), chosen]
    print(f"sample-eviction: {right.mean():.2%} of zlib's {len(unseen):,} rows")
    workshop.ship("eviction", ["zlib"], path)


def _cheapest(rows: dict[str, Array]) -> Array:
    """The slots that the rule could choose; often several are equal."""
    cost = np.where(rows["mask"] != 0, np.nan_to_num(rows["use_def_density"], nan=2), np.inf)[:, 0]
    return np.asarray(cost == cost.min(axis=1, keepdims=True))


def priority(workshop: Workshop) -> None:
    teacher = model_of(small_models.longest_first_rule(), "longest first", "longest first")
    network, rows = untrained(
        workshop.record("priority-rule", ["lua"], teacher), ("li_size", "stage", "weight")
    )
    inputs = network.normalised(rows)[:, 0]
    *hidden, (weights, bias) = Fitter((32, 16), classifies=False).fit(inputs, inputs[:, 0], 4000)
    layers = [*hidden, (weights * 1000, bias * 1000)]  # LLVM truncates a priority to an integer.
    path = workshop.save("sample-priority", replace(network, layers=layers))
    unseen = workshop.record("priority-rule", ["zlib"], teacher)
    both = pd.DataFrame(
        {
            "model": ms.score(path, unseen).decisions,
            "rule": unseen.to_frame()["li_size"],
        }
    )
    correlation = both["model"].rank().corr(both["rule"].rank())
    print(f"sample-priority: rank correlation {correlation:.4f} on zlib's {len(unseen):,} rows")
    workshop.ship("priority", ["zlib"], path)


@click.command()
@click.argument("sources", type=click.Path(exists=True, path_type=Path))
@click.argument("output", type=Path)
@click.argument("kinds", nargs=-1, type=click.Choice(KINDS))
@click.option("--minutes", default=30.0, show_default=True, help="For each tuning.")
def main(sources: Path, output: Path, kinds: tuple[str, ...], minutes: float) -> None:
    """Write samples to OUTPUT. SOURCES is the folder that CONTRIBUTING.md describes."""
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        workshop = Workshop(sources, output, Path(scratch))
        makers: dict[str, Callable[[], None]] = {
            "inliner": partial(inliner, workshop),
            "eviction": partial(eviction, workshop),
            "priority": partial(priority, workshop),
            "size": partial(tuned.size, sources, output, minutes),
            "spills": partial(tuned.spills, sources, output, minutes),
            "rules": partial(tuned.rules, sources, output),
            "contest": partial(tuned.contest, sources, output),
        }
        for kind in kinds or KINDS:
            makers[kind]()


if __name__ == "__main__":
    main()
