"""Build an export's plugins, and real projects with them."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import mlgoscope as ms
from mlgoscope.ir import builder as tosa
from tests.support import built, run

ECHO = "2nd-opinion.v1+"
"""A policy that repeats the heuristic's answer, under a name that is no identifier."""
_LUA_SCRIPT = """
    local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
    local words = {}
    for word in ("pear fig apple"):gmatch("%a+") do words[#words + 1] = word:upper() end
    table.sort(words)
    print(fib(20), table.concat(words, "-"), ("%.3f"):format(math.sqrt(2)), (pcall(error)))"""


def build_plugins(trained, trees, folder):
    """Unoptimised, which takes half the time. The walkthrough builds one as a user would."""
    default = tosa.feature("inlining_default", np.int64, (1,))
    models = {
        "trained": trained,
        "size": ms.optimize("sample-size").model,
        "trees": trees,
        ECHO: built([default], default, "inlining_decision"),
    }
    ms.export(models, folder)
    run("cmake", "-S", folder, "-B", folder / "build", "-DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG")
    run("cmake", "--build", folder / "build", "--parallel", os.cpu_count())


def compiled(project, folder, *flags):
    """Each source file's object, by the project's own commands with `flags` added."""

    def compile_one(entry):
        output = folder / f"{entry['file']}.o"
        output.parent.mkdir(parents=True, exist_ok=True)
        run(*entry["arguments"], *flags, "-o", output, cwd=entry["directory"])
        return entry["file"], output

    entries = json.loads((project / "compile_commands.json").read_text())
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(pool.map(compile_one, entries))


def linked_lua(objects, output, *flags):
    """The interpreter. luac.c holds another program's main."""
    wanted = [path for source, path in objects.items() if source != "src/luac.c"]
    run("clang-22", "-fuse-ld=lld", *flags, *wanted, "-lm", "-o", output)
    return output


def assert_lua_works(program):
    assert run(program, "-e", _LUA_SCRIPT) == "6765\tAPPLE-FIG-PEAR\t1.414\tfalse\n"
