"""The named pipelines, and a parser that splits `mlir-opt` syntax into single passes."""

import difflib
import re
from dataclasses import dataclass

from mlgoscope.core.errors import MlgoscopeError

_LLVM = """\
func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor),
symbol-privatize,
scalarize-single-element-tensor-return,
one-shot-bufferize{bufferize-function-boundaries=true function-boundary-type-conversion=identity-layout-map buffer-alignment=0},
buffer-results-to-out-params{hoist-static-allocs=true},
func.func(promote-buffers-to-stack),
buffer-deallocation-pipeline,
func.func(convert-linalg-to-loops),
expand-strided-metadata,
canonicalize,
memref-elide-reinterpret-cast,
convert-to-emitc,
math-expand-ops{ops=rsqrt},
arith-expand{include-min-max-f=true include-min-max-i=true},
convert-math-to-emitc,
convert-arith-to-emitc,
wrap-emitc-func-in-class{class-name-format=Model},
mlgo-add-reflection-map{included-field-attrs=tf_saved_model.index_path}"""  # noqa: E501

_DRAFT_CHANGES = {
    "func.func(promote-buffers-to-stack),\n": "",
    "{include-min-max-f=true include-min-max-i=true}": "",
    "{class-name-format=Model}": "",
}

_EXTENDED_CHANGES = {
    "tosa-to-arith": "tosa-to-arith{include-apply-rescale=true}",
    "func.func(convert-linalg-to-loops)": (
        "mlgoscope-copy-to-linalg,\nfunc.func(convert-linalg-to-loops)"
    ),
    "expand-strided-metadata": (
        "fold-memref-alias-ops,\nexpand-strided-metadata,\nfunc.func(affine-expand-index-ops),\nlower-affine"
    ),
    "convert-math-to-emitc": "convert-math-to-emitc,\nmlgoscope-math-to-libm",
    "convert-arith-to-emitc": "convert-arith-to-emitc,\nreconcile-unrealized-casts",
}


def _changed(changes: dict[str, str]) -> str:
    return re.sub("|".join(map(re.escape, changes)), lambda match: changes[match[0]], _LLVM)


PIPELINES = {
    "llvm": _LLVM,
    "draft": _changed(_DRAFT_CHANGES),
    "extended": _changed(_EXTENDED_CHANGES),
}
"""`llvm` is that of llvm/cmake/modules/MLGOLower.cmake; `draft`, of LLVM pull request 209829."""

_TOKEN = re.compile(
    r"(?P<space>[\s,]+|(?://|#).*)|(?P<open>[\w.]+)\s*\(|(?P<close>\))|(?P<name>[\w-]+)"
)


class PipelineError(MlgoscopeError):
    """A syntax error in a pipeline, with its line so that an editor can mark it."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(line, problem)
        self.line = line

    def __str__(self) -> str:
        return f"Line {self.line} of the pipeline {self.args[1]}."


@dataclass(frozen=True)
class Pass:
    """One pass of a pipeline, with its options and the line on which it is written."""

    name: str
    options: str = ""
    anchors: tuple[str, ...] = ()
    """The ops that it is nested in, below the module."""
    line: int = 0

    @property
    def scope(self) -> str:
        return "each function" if self.anchors else "the module"

    def __str__(self) -> str:
        return "(".join([*self.anchors, self.name + self.options]) + ")" * len(self.anchors)


def parse_pipeline(pipeline: str) -> list[Pass]:
    """A named pipeline, or a list of passes with or without `builtin.module(...)` around it."""
    text = PIPELINES.get(pipeline, pipeline).strip("'\"")
    # Any other lone word is a pass, and MLIR knows whether it has one of that name.
    if meant := difflib.get_close_matches(text, ["auto", *PIPELINES], n=1, cutoff=0.7):
        raise MlgoscopeError(
            f"There is no pass or pipeline called {text}. Did you mean {meant[0]}?"
        )
    passes: list[Pass] = []
    anchors: list[str] = []
    opening_lines: list[int] = []
    position = 0
    while position < len(text):
        line = text.count("\n", 0, position) + 1
        token = _TOKEN.match(text, position)
        if token is None or (token["close"] and not anchors):
            raise PipelineError(line, f"has a stray {text[position]!r}")
        position = token.end()
        if token["open"]:
            anchors.append(token["open"])
            opening_lines.append(line)
        elif token["close"]:
            anchors.pop()
            opening_lines.pop()
        elif token["name"]:
            options = _braced(text, position, line)
            position += len(options)
            nested = anchors[1:] if anchors[:1] == ["builtin.module"] else anchors
            passes.append(Pass(token["name"], " ".join(options.split()), tuple(nested), line))
    if anchors:
        raise PipelineError(opening_lines[-1], f"never closes {anchors[-1]}(")
    if not passes:
        raise MlgoscopeError("The pipeline holds no pass.")
    return passes


def _braced(text: str, start: int, line: int) -> str:
    if not text[start:].lstrip().startswith("{"):
        return ""
    depth = 0
    for brace in re.finditer("[{}]", text[start:]):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[start : start + brace.end()]
    raise PipelineError(line, "never closes its {")
