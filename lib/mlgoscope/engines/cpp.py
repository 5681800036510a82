"""Compile the generated header, and run it in a worker."""

import ctypes
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mlgoscope.core import cache, limits
from mlgoscope.core.errors import MlgoscopeError
from mlgoscope.core.tools import cxx, run_tool
from mlgoscope.core.worker import in_worker
from mlgoscope.ir.specs import Array, TensorSpec

# Fields are named by position, so this needs neither the reflection map nor anyone's names.
_DRIVER = """
#include <memory>
template <class Field> static void load(Field &field, const char *rows, size_t row) {{
  memcpy(&field, rows + row * sizeof field, sizeof field);
}}
extern "C" __attribute__((visibility("default")))
void run_rows(size_t rows, const char *const *inputs, char *results) {{
  auto model = std::make_unique<Model>();
  for (size_t row = 0; row < rows; ++row) {{
    {loads}
    {call}
    memcpy(results + row * sizeof result, &result, sizeof result);
  }}
}}
"""


class UncompilableError(MlgoscopeError):
    """A compiler's rejection of the generated header."""


class CompiledHeader:
    """A model's generated C++, compiled with a driver that runs it over rows."""

    def __init__(
        self, header: str, inputs: int, result: TensorSpec, compiler: Sequence[str] | None = None
    ) -> None:
        self._has_class = "operator()" in header
        in_field = "void operator()" in header
        driver = _DRIVER.format(
            loads="\n    ".join(
                f"load(model->fieldName{i}, inputs[{i}], row);" for i in range(inputs)
            ),
            call=(
                f"(*model)(); auto &result = model->fieldName{inputs};"
                if in_field
                else "auto result = (*model)();"
            ),
        )
        self._source = header + driver if self._has_class else header
        self._command = [
            *(compiler or cxx()),
            "-std=c++17",
            "-O2",
            "-w",
            "-shared",
            "-fPIC",
            "-fvisibility=hidden",
        ]
        self._result = result

    def run(self, inputs: list[Array], rows: int) -> Array:
        return self.timed(inputs, rows)[0]

    def timed(self, inputs: list[Array], rows: int) -> tuple[Array, float]:
        """The results, and the seconds that the C++ took."""
        library = cache.cached_file(
            f"{cache.digest(self._source, self._command)}.so", self._compile
        )
        if not self._has_class:
            raise MlgoscopeError(
                "The pipeline does not wrap the function in a class, so it cannot be run."
            )
        return in_worker(
            "The compiled model", limits.ENGINE_SECONDS, _run, library, self._result, inputs, rows
        )

    def _compile(self, library: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "model.cpp")
            source.write_text(self._source, encoding="utf-8")
            finished = run_tool(
                [*self._command, str(source), "-o", str(library)], limits.COMPILE_SECONDS
            )
        if finished.returncode:
            errors = [line for line in finished.stderr.splitlines() if "error" in line]
            raise UncompilableError(
                f"{self._command[0]} cannot compile the header:"
                f" {(errors or [finished.stderr])[0][:400]}"
            )


def _run(library: Path, result: TensorSpec, inputs: list[Array], rows: int) -> tuple[Array, float]:
    run_rows = ctypes.CDLL(str(library)).run_rows
    results = np.zeros((rows, *result.shape), result.dtype)
    pointers = (ctypes.c_void_p * len(inputs))(*(values.ctypes.data for values in inputs))
    start = time.perf_counter()
    run_rows(ctypes.c_size_t(rows), pointers, ctypes.c_void_p(results.ctypes.data))
    return results, time.perf_counter() - start
