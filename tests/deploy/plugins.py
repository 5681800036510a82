"""Build an export's plugins, and real projects with them, as a user would."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import mlgoscope as ms
from tests.support import run

_LUA_SCRIPT = """
    local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
    local words = {}
    for word in ("pear fig apple"):gmatch("%a+") do words[#words + 1] = word:upper() end
    table.sort(words)
    print(fib(20), table.concat(words, "-"), ("%.3f"):format(math.sqrt(2)), (pcall(error)))"""


def built_plugins(models, folder):
    """The path of each model's plugin."""
    ms.export(models, folder)
    run("cmake", "-S", folder, "-B", folder / "build")
    run("cmake", "--build", folder / "build", "--parallel", os.cpu_count())
    return {name: folder / f"build/{name}_plugin.so" for name in models}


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
