"""Finding and linking a build's targets, on a library with a test suite of many small programs."""

import os
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measuring import MLGOSCOPE, Figure, command_seconds, reference

ROUNDS = 2
# After the suites of cJSON and libyaml: C, one file of a dozen cases for each program, and the
# compiler's default linker.
PROGRAMS, CASES, LIBRARY_MODULES = 40, 12, 8
ONE_LINK = (
    "ld.lld-22 --unresolved-symbols=ignore-all --allow-multiple-definition -e 0 {objects} -o"
    " {output}"
)

_HEADER = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct list { size_t length, room; long *items; };
static inline void check(int holds, const char *what, int line) {
  if (!holds) { fprintf(stderr, "line %d: %s\\n", line, what); exit(1); }
}
#define CHECK(condition) check(condition, #condition, __LINE__)
"""
_MODULE = """
static void grow(struct list *l) {{
  l->room = l->room * 2 + {n} + 1;
  l->items = realloc(l->items, l->room * sizeof *l->items);
  CHECK(l->items != NULL);
}}
static void push(struct list *l, long item) {{
  if (l->length == l->room) grow(l);
  l->items[l->length++] = item;
}}
void parse{n}(struct list *l, const char *text) {{
  for (char *end; *text; text = end + (*end != 0)) push(l, strtol(text, &end, 10));
  push(l, {n});
}}
long sum{n}(const struct list *l) {{
  long sum = -{n};
  for (size_t i = 0; i < l->length; i++) sum += l->items[i];
  return sum;
}}
"""
_FIXTURE = """
static struct list list;
static void set_up(void) { memset(&list, 0, sizeof list); }
static void tear_down(const char *name) { free(list.items); printf("%s passed\\n", name); }
"""
_CASE = """
static void case{case}(void) {{
  set_up();
  parse{n}(&list, "{program},{case}");
  CHECK(list.length == 3);
  CHECK(list.items[0] == {program});
  CHECK(sum{n}(&list) == {program} + {case});
  tear_down(__func__);
}}
"""
_CMAKE = """
cmake_minimum_required(VERSION 3.20)
project(suite C)
file(GLOB modules module*.c)
add_library(lists STATIC ${modules})
file(GLOB tests test*.c)
foreach(test ${tests})
  cmake_path(GET test STEM name)
  add_executable(${name} ${test})
  target_link_libraries(${name} lists)
endforeach()
"""


def run(scratch: Path) -> Iterator[Figure]:
    build = configured_suite(scratch)
    policy = reference("models/inliner-llvm11/model.tflite")

    def record(*options: str) -> tuple[float, float]:
        """The seconds that pass, and those that the processors spend."""
        shutil.rmtree(os.environ["MLGOSCOPE_CACHE"], ignore_errors=True)
        output, start = tempfile.mkdtemp(dir=scratch), _cpu_seconds()
        words: list[str | Path] = ["record", "-p", build, "-o", output, "--policy", policy]
        return command_seconds(MLGOSCOPE, *words, *options), _cpu_seconds() - start

    rounds = [(record(), record("--link", ONE_LINK)) for _ in range(ROUNDS)]
    (time, cpu), (one_time, one_cpu) = np.min(rounds, axis=0)
    yield Figure(
        f"`record` of {PROGRAMS} small programs with their own links, against one link",
        time / one_time,
        f"{time:.1f} and {one_time:.1f} s; {cpu:.1f} and {one_cpu:.1f} s of CPU",
        at_most=1.7,
    )


def configured_suite(scratch: Path) -> Path:
    """It has a compile_commands.json, so that with --link nothing asks Ninja for the targets."""
    source, build = scratch / "source", scratch / "build"
    source.mkdir()
    for name, text in _files():
        (source / name).write_text(text)
    # At MinSizeRel's -Os the policy would change no object, and so nothing would be linked twice.
    options = ("C_COMPILER=clang-22", "C_FLAGS=-Oz", "EXPORT_COMPILE_COMMANDS=ON")
    command = ["cmake", f"-S{source}", f"-B{build}", "-GNinja", *(f"-DCMAKE_{o}" for o in options)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return build


def _files() -> Iterator[tuple[str, str]]:
    include, modules = '#include "lists.h"\n', range(LIBRARY_MODULES)
    declared = "void parse{n}(struct list *, const char *); long sum{n}(const struct list *);\n"
    yield "CMakeLists.txt", _CMAKE
    yield "lists.h", _HEADER + "".join(declared.format(n=n) for n in modules)
    for n in modules:
        yield f"module{n}.c", include + _MODULE.format(n=n)
    for program in range(PROGRAMS):
        n = program % LIBRARY_MODULES
        cases = "".join(_CASE.format(program=program, case=case, n=n) for case in range(CASES))
        calls = "".join(f"case{case}(); " for case in range(CASES))
        yield f"test{program}.c", f"{include}{_FIXTURE}{cases}int main(void) {{ {calls}}}\n"


def _cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
