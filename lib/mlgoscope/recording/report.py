"""What `record` prints of a build."""

from collections.abc import Iterator

import pandas as pd

from mlgoscope.core.errors import counted
from mlgoscope.core.numbers import percent_text
from mlgoscope.core.report import Block, Heading
from mlgoscope.recording import changes
from mlgoscope.recording.compiled_build import CompiledBuild
from mlgoscope.recording.harms import headline
from mlgoscope.recording.spill_cost import CAVEAT
from mlgoscope.recording.split import Split
from mlgoscope.recording.target_change import NOTHING_MEASURED, growth, size_change, size_table
from mlgoscope.toolchain.process import gist

SHOWN = 10


def report(compiled: CompiledBuild, compiler: str) -> Iterator[Block]:
    measurement, frames = compiled.measurement, changes.FrameChanges.of(compiled)
    yield Heading(answer(compiled))
    yield from (f"Also: {harm.cause}" for harm in measurement.harms[1:])
    yield from compiled.inputs.notice()
    yield from (f"{cause}." for cause in measurement.unchecked)
    if measurement.targets:
        yield size_table(measurement.targets)
    yield from Split(measurement.targets).paragraph()
    rows, files = compiled.totals["rows"], len(compiled.jobs)
    logged = f"Logged: {counted(rows, 'row')} from {counted(files, 'file')}, by {compiler}"
    yield "\n".join(filter(None, [*_figures(compiled, frames), logged, compiled.coverage]))
    if assumed := [
        f"  {each.name}: {each.assumed}" for each in measurement.targets if each.assumed
    ]:
        yield "\n".join(["The build names no link for these, so this was assumed:", *assumed])
    if compiled.spill_cost:
        yield CAVEAT
    for title, table in {
        **_movers(compiled),
        "The stack frames that grew most:": frames.grown,
    }.items():
        if len(table):
            yield from (title, table.head(SHOWN))
    yield from (f"Failed: {each.module}: {gist(each.error)}" for each in compiled.failed)


def answer(compiled: CompiledBuild) -> str:
    """What the policy did to the build, in one sentence."""
    policy, measurement, cost = compiled.policy, compiled.measurement, compiled.spill_cost
    if policy and measurement.harms:
        return headline(policy.name, measurement.harms)
    if measurement.linked is None:
        return NOTHING_MEASURED.removesuffix(".")
    before, after = measurement.linked.heuristic_bytes, measurement.linked.policy_bytes
    kinds = [each.kind for each in measurement.targets if each.after]
    what = f"the {len(kinds):,} targets"
    if len(kinds) == 1:
        what = "the linked image" if kinds == ["image"] else f"the {kinds[0]}"
    if policy is None:
        said = f"LLVM's heuristic gives {what} {after:,} bytes"
    elif cost:
        said = f"{policy.name} changes the spill cost by {cost}"
    elif before == after:
        said = f"{policy.name} leaves {what} at {after:,} bytes, as LLVM's heuristic does"
    else:
        share = percent_text(abs(growth(before, after))).removeprefix("+")
        said = (
            f"{policy.name} makes {what} {share} {'larger' if after > before else 'smaller'} than"
            f" LLVM's heuristic does: {after:,} bytes, not {before:,}"
        )
    return ". ".join(filter(None, [said, compiled.build.compiler_note]))


def _movers(compiled: CompiledBuild) -> dict[str, pd.DataFrame]:
    functions = changes.of_functions(compiled)
    if compiled.spill_cost:
        moved = functions.query("cost_change != 0").drop(
            columns=["heuristic_bytes", "policy_bytes"]
        )
        return {"The functions whose spill cost changed, the worst first:": moved.round(2)}
    modules = changes.of_modules(compiled).drop(columns=["heuristic_text", "policy_text"])
    return {
        "The objects whose size changed, the worst first:": modules.query("change != 0"),
        "The functions whose size changed, the worst first:": functions.query("change != 0"),
    }


def _figures(compiled: CompiledBuild, frames: changes.FrameChanges) -> Iterator[str]:
    totals, linked = compiled.totals, compiled.measurement.linked
    if linked is None:
        return
    if cost := compiled.spill_cost:
        yield (
            f"Summed spill cost: {cost.heuristic:,.1f} in the plain build, {cost.policy:,.1f}"
            f" as decided ({growth(cost.heuristic, cost.policy):+z.1%})"
        )
    yield f"Linked: {size_change(linked.heuristic_bytes, linked.policy_bytes)}"
    if compiled.build.is_lto:
        yield "Under LTO the objects are bitcode, so every size is the linked one."
    elif compiled.has_object_sizes:
        yield f"Objects: {size_change(totals['heuristic_bytes'], totals['policy_bytes'])}"
    yield f".text: {size_change(totals['heuristic_text'], totals['policy_text'])}"
    if frames.largest:
        yield frames.sentence
    elif totals["policy_text"]:
        yield "Stack frames are unchecked: the compiler reported none."
