"""Turn TOSA, as text or bytecode, into a `Graph`. Runs in a worker."""

import math
import re
from typing import Any

import numpy as np

from mlgoscope.core import limits
from mlgoscope.core.errors import MlgoscopeError, listing
from mlgoscope.ir import builder
from mlgoscope.ir.graph import CONST, CONST_SHAPE, Graph, Op, inputs_of, needed_for
from mlgoscope.ir.specs import Array, DType, TensorSpec, bare_name
from mlgoscope.ir.tosa_text import ELEMENT_TYPES, NAME_ATTRIBUTE, Enumerator
from mlgoscope.models.mlir import diagnostic, mlir_context, run_passes, walk
from mlgoscope.models.results import ModelOutput, SamplingError, choose_decision
from mlgoscope.models.tosa_syntax import predates_1_0, respelled

BYTECODE_MAGIC = b"ML\xefR"

_STRUCTURAL = ("func.func", "func.return", "arith.constant")
_RESOURCE = re.compile(r'^\s*("[^"]*"|\S+): "0x[0-9A-F]{8}([0-9A-F]*)"', re.MULTILINE)
_RANDOM = re.compile("multinomial|random|rng", re.IGNORECASE)


class UnparsedError(MlgoscopeError):
    """The refusal of a file that the bundled MLIR cannot parse, though another MLIR might."""


def read_tosa(
    data: bytes | str, names: list[str] | None = None, result_name: str | None = None
) -> tuple[Graph, list[str]]:
    """The graph, and how it differs from the file. Given `names`, inputs take them in order."""
    with mlir_context(strict=False) as ir:
        module = _parsed(ir, data.encode() if isinstance(data, str) else data)
        function, notes = _entry_point(module)
        _refuse_foreign_ops(module)
        if _fix_batch_size(ir, module, function):
            notes.append("Its dynamic batch size was fixed at 1, as LLVM needs.")
        reader = _Reader(ir, module)
        graph, choice = reader.graph(function, names, result_name)
        notes += choice
        if reader.resources and names is None:
            notes.append(
                "Its dense_resource constants, which LLVM's build cannot translate, were inlined."
            )
        return graph, notes


def _parsed(ir: Any, data: bytes) -> Any:
    is_bytecode = data.startswith(BYTECODE_MAGIC)
    try:
        return ir.Module.parse(data if is_bytecode else respelled(data.decode(errors="replace")))
    except ir.MLIRError as error:
        if predates_1_0(data):
            raise MlgoscopeError(
                "It is TOSA 0.x, from LLVM 20 or older, whose ops today's MLIR no longer has."
                " Use the TFLite or ONNX file that it was converted from."
            ) from None
        raise UnparsedError(f"MLIR cannot parse it: {diagnostic(error)}.") from None


def _entry_point(module: Any) -> tuple[Any, list[str]]:
    functions = [op for op in module.body.operations if op.operation.name == "func.func"]
    if external := [function.name.value for function in functions if function.is_external]:
        raise MlgoscopeError(
            f"It declares the external function {external[0]}. A policy may not call out."
        )
    if not functions:
        raise MlgoscopeError("It holds no function.")

    def likelihood(function: Any) -> tuple[bool, bool, int]:
        exported = str(_attribute(function, "tf_saved_model.exported_names"))
        return (
            '"action"' in exported,
            function.name.value in ("action", "main"),
            len(function.arguments),
        )

    entry = max(functions, key=likelihood)
    others = [function.name.value for function in functions if function != entry]
    note = (
        f"Left out: {listing(others)}. LLVM's build takes one function; `export` writes such a"
        " file."
    )
    return entry, [note] if others else []


def _refuse_foreign_ops(module: Any) -> None:
    kinds = [op.name for op in walk(module.operation)]
    limits.MODEL_OPS.enforce(len(kinds), "It")
    if random_op := next(filter(_RANDOM.search, kinds), None):
        raise SamplingError(random_op)
    for kind in kinds:
        if kind.startswith("tosa.variable"):
            raise MlgoscopeError(f"It keeps state in {kind}, which LLVM's pipeline cannot lower.")
        if kind == "tosa.custom" or not (kind.startswith("tosa.") or kind in _STRUCTURAL):
            raise MlgoscopeError(
                f"It holds the op {kind}. A policy may hold only arith.constant and TOSA ops other "
                "than tosa.custom."
            )


def _fix_batch_size(ir: Any, module: Any, function: Any) -> bool:
    def is_batched(kind: Any) -> bool:
        return isinstance(kind, ir.RankedTensorType) and kind.rank > 0 and kind.is_dynamic_dim(0)

    batched = [argument for argument in function.arguments if is_batched(argument.type)]
    if not batched:
        return False
    for argument in batched:
        argument.set_type(
            ir.RankedTensorType.get([1, *argument.type.shape[1:]], argument.type.element_type)
        )
    signature = ir.FunctionType.get([a.type for a in function.arguments], function.type.results)
    function.attributes["function_type"] = ir.TypeAttr.get(signature)
    try:
        run_passes(module, "func.func(tosa-infer-shapes)")
    except ir.MLIRError as error:
        raise MlgoscopeError(f"It does not work with a batch of one: {diagnostic(error)}") from None
    return True


def _attribute(holder: Any, name: str) -> Any:
    attributes = getattr(holder, "attributes", holder)
    return attributes[name] if name in attributes else None  # noqa: SIM401 (MLIR's maps have no get)


def _as_unsigned(value: Op) -> Op:
    """Newer MLIR's cast can read its operand as unsigned. Ours would ignore that attribute."""
    if value.dtype.kind != "i":
        return value
    if value.dtype == np.int64:
        raise MlgoscopeError("It casts from an unsigned 64-bit integer, which this MLIR cannot do.")
    wide = builder.cast(value, np.int64)
    return builder.binary("bitwise_and", wide, builder.scalar(256**value.dtype.itemsize - 1, wide))


class _Reader:
    """A converter from one parsed MLIR function to a `Graph`."""

    def __init__(self, ir: Any, module: Any) -> None:
        self.ir = ir
        self.module = module
        self.resources: dict[str, str] = {}
        self.elements = 0

    def graph(
        self, function: Any, names: list[str] | None, result_name: str | None
    ) -> tuple[Graph, list[str]]:
        labels = self._labels(function, "arg_attrs", len(function.arguments))
        labelled = names is not None or all(labels)
        names = names or self._input_names(function, labels)
        if repeats := [name for name in names if names.count(name) > 1]:
            raise MlgoscopeError(f"Two of its inputs are called {repeats[0]}.")
        ops: dict[Any, Op] = {
            argument: builder.feature(name, *self._type(argument.type, name))
            for argument, name in zip(function.arguments, names, strict=True)
        }
        inputs = tuple(ops.values())
        *body, terminator = (op.operation for op in function.entry_block.operations)
        for op in body:
            if op.name == "tensor.cast":  # Left by shape inference.
                ops[op.result] = ops[op.operands[0]]
            elif op.regions or len(op.results) != 1:
                raise MlgoscopeError(f"It holds {op.name}, which LLVM's pipeline cannot lower.")
            else:
                ops[op.result] = self._op(op, tuple(ops[operand] for operand in op.operands))
        results = [ops[operand] for operand in terminator.operands]
        if not results:
            raise MlgoscopeError("Its function returns nothing.")
        result_labels = self._labels(function, "res_attrs", len(results))
        candidates = [
            ModelOutput(TensorSpec(label, op.dtype, op.shape), varies=bool(inputs_of(op)))
            for label, op in zip(result_labels, results, strict=True)
        ]
        chosen, notes = choose_decision(candidates, result_name)
        live = {*inputs, *needed_for([results[chosen]])}
        ordered = tuple(op for op in needed_for(ops.values()) if op in live)
        name = result_name or result_labels[chosen] or "result"
        return Graph(ordered, inputs, results[chosen], name, labelled), notes

    def _labels(self, function: Any, key: str, count: int) -> list[str]:
        def label(attributes: Any) -> str:
            path = _attribute(attributes, NAME_ATTRIBUTE)
            if isinstance(path, self.ir.ArrayAttr) and len(path):
                last = path[len(path) - 1]
                if isinstance(last, self.ir.StringAttr):
                    return str(last.value_bytes.decode(errors="replace"))
            return ""

        return [label(attributes) for attributes in _attribute(function, key) or ()] or [""] * count

    def _input_names(self, function: Any, labels: list[str]) -> list[str]:
        entry = _attribute(function, "tf.entry_function")
        listed = _attribute(entry, "inputs") if isinstance(entry, self.ir.DictAttr) else None
        feeds = listed.value.split(",") if isinstance(listed, self.ir.StringAttr) else []
        if len(feeds) != len(labels):
            feeds = [""] * len(labels)
        return [
            label or bare_name(feed) or f"arg{index}"
            for index, (label, feed) in enumerate(zip(labels, feeds, strict=True))
        ]

    def _type(self, kind: Any, owner: str) -> tuple[DType, tuple[int, ...]]:
        is_static = isinstance(kind, self.ir.RankedTensorType) and kind.has_static_shape
        if not is_static or str(kind.element_type) not in ELEMENT_TYPES or 0 in kind.shape:
            raise MlgoscopeError(
                f"{owner} has the type {kind}. Only tensors of plain numbers, with a fixed shape, "
                "can be embedded in LLVM."
            )
        size = math.prod(kind.shape)
        self.elements += size
        limits.TENSOR_ELEMENTS.enforce(size, owner)
        limits.GRAPH_ELEMENTS.enforce(self.elements, "It")
        return ELEMENT_TYPES[str(kind.element_type)], tuple(kind.shape)

    def _op(self, op: Any, operands: tuple[Op, ...]) -> Op:
        if not self.ir.Context.current.is_registered_operation(op.name):
            raise MlgoscopeError(f"It holds {op.name}, which this version of MLIR does not know.")
        if op.name == CONST_SHAPE:
            sizes = op.attributes["values"]
            return builder.shape(
                np.array(sizes).tolist() if str(op.result.type) != "!tosa.shape<0>" else []
            )
        dtype, shape = self._type(op.result.type, op.name)
        if op.name in (CONST, "arith.constant"):
            values = op.attributes["values" if op.name == CONST else "value"]
            return builder.const(self._elements(values, dtype).reshape(shape), dtype)
        if (
            op.name == "tosa.cast"
            and operands[0].is_literal
            and operands[0].dtype == np.float16
            and dtype.kind == "f"
        ):
            return builder.const(operands[0].values, dtype)  # C++ has no type for halved weights.
        converted = {name: self._plain(op.attributes[name]) for name in op.attributes}
        attributes = {
            n: v
            for n, v in converted.items()
            if v is not None and re.fullmatch(r"[a-z_][a-z_0-9]*", n)
        }
        if op.name == "tosa.cast" and attributes.pop("input_unsigned", False):
            operands = (_as_unsigned(operands[0]),)
        return Op(op.name, operands, dtype, shape, attributes)

    def _elements(self, attribute: Any, dtype: DType) -> Array:
        if isinstance(attribute, self.ir.DenseElementsAttr):
            return np.array(attribute)
        # The bindings cannot read a resource, but the printer can.
        self.resources = self.resources or dict(
            _RESOURCE.findall(str(self.module).partition("\n{-#")[2])
        )
        key = re.match(r"dense_resource<(.*)> :", str(attribute))
        blob = bytes.fromhex(self.resources.get(key[1], "")) if key else b""
        if len(blob) != math.prod(attribute.type.shape) * dtype.itemsize:
            raise MlgoscopeError(
                f"The values of {str(attribute)[:60]} are not in the file. Save it without eliding"
                " constants."
            )
        return np.frombuffer(blob, dtype)

    def _plain(self, attribute: Any) -> Any:
        """Numbers and enumerators. Anything else could carry text, and is dropped."""
        ir = self.ir
        if isinstance(attribute, ir.BoolAttr):
            return np.bool_(attribute.value)
        if (
            isinstance(attribute, ir.IntegerAttr | ir.FloatAttr)
            and str(attribute.type) in ELEMENT_TYPES
        ):
            return np.array(attribute.value).astype(ELEMENT_TYPES[str(attribute.type)])[()]
        if isinstance(attribute, ir.DenseI64ArrayAttr | ir.DenseI32ArrayAttr):
            return np.array(
                list(attribute),
                np.int64 if isinstance(attribute, ir.DenseI64ArrayAttr) else np.int32,
            )
        if isinstance(attribute, ir.TypeAttr):
            return ELEMENT_TYPES.get(str(attribute.value))
        return Enumerator(attribute) if re.fullmatch(r"#tosa\.\w+<\w+>", str(attribute)) else None
