"""Which TOSA op each field of the class is for. The pass that makes them drops their locations."""

import re
from dataclasses import replace

from mlgoscope.ir.graph import Graph
from mlgoscope.lowering.header import CppHeader
from mlgoscope.lowering.provenance import UNTRACED
from mlgoscope.lowering.stages import Lowering

_NAME = r"(fieldName\d+|__constant_\w+)"
_USE = re.compile(_NAME)
_DECLARATION = re.compile(rf"  (?:  emitc\.field @|\w+ ){_NAME}[\[ ]")


def declarations(text: str) -> dict[str, int]:
    """The index of the line that declares each input and weight, in EmitC or in C++."""
    found = enumerate(map(_DECLARATION.match, text.split("\n")))
    return {declared[1]: index for index, declared in found if declared}


def with_traced_fields(lowering: Lowering, header: CppHeader, graph: Graph) -> Lowering:
    """An input's field goes with its argument, and a weight with the first op that reads it."""
    ops = {f"fieldName{n}": graph.ops.index(op) for n, op in enumerate(graph.inputs)}
    for line, origin in zip(header.text.split("\n"), header.origins, strict=False):
        if origin != UNTRACED:
            for name in _USE.findall(line):
                ops.setdefault(name, origin)

    def traced(text: str, origins: tuple[int, ...]) -> tuple[int, ...]:
        fields = {line: ops[name] for name, line in declarations(text).items() if name in ops}
        return tuple(fields.get(line, origin) for line, origin in enumerate(origins))

    stages = [
        replace(stage, origins=traced(stage.listing.outline, stage.origins))
        if stage.ops["emitc.field"]
        else stage
        for stage in lowering.stages
    ]
    header = replace(header, origins=traced(header.text, header.origins))
    return replace(lowering, stages=tuple(stages), header=header)
