"""Spill cost counts the functions that a link keeps."""

import pytest

import mlgoscope as ms
from mlgoscope.toolchain.remarks.spills import spill_costs
from mlgoscope.tuning.eviction import trainer
from tests.support import run, written
from tests.toolchain.projects import SOURCES, bare_database, configured, loaded_sections, script
from tests.tuning.rounds import tune_for

pytestmark = pytest.mark.usefixtures("clang", "lld")

HEAD, _, BODY = (SOURCES / "pressure.c").read_text().partition("long scramble")
DECLARED = "long a(const long *, int), b(const long *, int);\n"
MAIN = f"""{DECLARED}volatile long sink;
__attribute__((noinline)) long observe(long x) {{ return sink += x; }}
int main(int n, char **v) {{ return a((long *)v, n) + b((long *)v, n); }}"""
PROJECT = """cmake_minimum_required(VERSION 3.20)
project(kept C)
add_compile_options(-O2 -ffunction-sections)
add_library(parts STATIC unused.c b.c)
function(program name)
  add_executable(${name} main.c a.c)
  target_link_libraries(${name} parts)
  target_link_options(${name} PRIVATE ${ARGN})
endfunction()
program(whole)
program(collected -Wl,--gc-sections)
program(stripped -fuse-ld=lld -s -Wl,--gc-sections,--icf=all)
"""


def heavy(name, prefix=""):
    return f"{prefix} __attribute__((noinline)) long {name}{BODY}"


def sources(**more):
    """a.c and b.c each have a static `helper`. b.c overrides a.c's weak `hook`."""
    shared = HEAD + heavy("helper", "static")
    both = "(const long *in, int n) { return helper(in, n) * hook(in, n); }\n"
    return {
        "main_c": MAIN,
        "a_c": f"{shared}{heavy('hook', '__attribute__((weak))')}{heavy('dead')}long a{both}",
        "b_c": f"{shared}{heavy('hook')}long b{both}",
    } | more


def heavy_ones(cost):
    names = ("helper", "hook", "dead", "unused")
    return sorted(f"{f.module}:{f.symbol}" for f in cost.functions if f.symbol.startswith(names))


def flat(tmp_path, *flags):
    commands = [f"clang-22 -O2 -ffunction-sections {' '.join(flags)} -c {n}.c" for n in "ab"]
    return bare_database(tmp_path, [*commands, "clang-22 -O2 -c main.c"], **sources())


def test_two_programs_of_the_same_code_cost_the_same(data, tmp_path):
    flags = "-DCMAKE_CXX_FLAGS_MINSIZEREL=-O2 -ffunction-sections"
    build = configured(data / "cases/real-builds/weak-spills", tmp_path, "Ninja", flags)
    evaluation = ms.evaluate(["sample-spills"], build, jobs=1)
    (result,) = evaluation.to_dict()["results"]
    costs = [result["spill_cost"], *(each["spill_cost"] for each in result["targets"])]
    assert [(round(each["percent"], 2), each["functions"]) for each in costs] == [(-1.01, 3)] * 3
    assert not evaluation.objections(0)


def test_each_target_counts_what_its_own_link_keeps(tmp_path):
    bare_database(tmp_path, [], **sources(unused_c=HEAD + heavy("unused")))
    written(tmp_path / "CMakeLists.txt", PROJECT)
    build = configured(tmp_path, tmp_path / "build")
    recording = ms.record(build, tmp_path / "logs", "first-unmasked", jobs=1)
    kept = {
        name: sorted(place.split(".c")[0][-1] + place.split(":")[1] for place in heavy_ones(cost))
        for name, cost in recording.compiled.target_costs.items()
    }
    live = ["ahelper", "bhelper", "bhook"]
    assert kept == {"whole": ["adead", *live], "collected": live, "stripped": live}
    assert len(heavy_ones(recording.spill_cost)) == len(kept["whole"])


@pytest.mark.parametrize("stripping", ["", "-Wl,--gc-sections,-s"])
def test_under_thin_lto(tmp_path, stripping):
    link = f"clang-22 -O2 -flto=thin -fuse-ld=lld -Wl,--gc-sections {stripping} {{objects}}"
    build = flat(tmp_path, "-flto=thin")
    options = {"link": link + " -o {output}", "jobs": 1}
    cost = ms.record(build, tmp_path / "logs", "first-unmasked", **options).spill_cost
    helpers = [each for each in cost.asking if each.symbol.startswith("helper")]
    assert len(heavy_ones(cost)) == 3 and len(helpers) == 2
    assert helpers[0][2:] == helpers[1][2:] and helpers[0].heuristic


def test_a_flash_that_is_nearly_full(tmp_path):
    build, link = flat(tmp_path, "-Os"), "ld.lld-22 -e main --gc-sections"
    run("clang-22", "-Os", "-ffunction-sections", "-c", "a.c", "b.c", cwd=tmp_path)
    run("clang-22", "-O2", "-c", "main.c", cwd=tmp_path)
    layout = "SECTIONS { .text : SUBALIGN(1) { *(.text*) } }"
    rules = written(tmp_path / "flash.ld", layout)
    run(*link.split(), "-T", rules, "a.o", "b.o", "main.o", cwd=tmp_path)
    size = len(loaded_sections(tmp_path / "a.out")[".text"])
    # There is room to lengthen the three short functions, but not the three long ones too.
    written(rules, f'{layout} ASSERT(SIZEOF(.text) <= {size + 24}, "full")')
    link += f" -T {rules} {{objects}} -o {{output}}"
    cost = ms.record(build, tmp_path / "logs", "first-unmasked", link=link, jobs=1).spill_cost
    assert heavy_ones(cost) == ["a.c:helper", "b.c:helper", "b.c:hook"]


def test_a_link_that_cannot_be_inspected_says_so(tmp_path):
    once = f'mkdir {tmp_path}/1 || mkdir {tmp_path}/2 && exec clang-22 "$@"'
    link = script(tmp_path / "link", once) + " {objects} -o {output}"
    with pytest.warns(UserWarning, match="may include functions that the link drops"):
        recording = ms.record(flat(tmp_path), tmp_path / "logs", "first-unmasked", link=link)
    assert "a.c:dead" in heavy_ones(recording.spill_cost)


def test_tune_learns_only_from_them(tmp_path, monkeypatch):
    def tried(module, drawn, *arguments):
        names.extend(each.symbol for each in module.lines)
        return real(module, drawn, *arguments)

    names, real = [], trainer.tried
    monkeypatch.setattr(trainer, "tried", tried)
    link = "clang-22 -Wl,--gc-sections {objects} -o {output}"
    tuning = tune_for(2, flat(tmp_path), tmp_path / "tuned", advisor="eviction", link=link, jobs=1)
    assert heavy_ones(tuning.spill_cost) == ["a.c:helper", "b.c:helper", "b.c:hook"]
    assert 2 * names.count("hook") == names.count("helper") > 0 and "dead" not in names


def test_risc_v_s_second_allocation_does_not_double_the_cost(tmp_path):
    vectors = """#include <riscv_vector.h>
        void f(int *p, unsigned long n) {
          vint32m8_t v = __riscv_vle32_v_i32m8(p, n);
          observe(n);
          __riscv_vse32_v_i32m8(p, v, n);
        }"""
    source = written(tmp_path / "v.c", HEAD + vectors)
    target = "--target=riscv64-linux-gnu", "-march=rv64gcv", "-ffreestanding"
    run("clang-22", *target, "-O2", "-fsave-optimization-record", "-c", source, cwd=tmp_path)
    remarks = (tmp_path / "v.opt.yaml").read_bytes()
    assert remarks.count(b" SpillReloadCopies") == 2
    last = remarks.decode().rpartition(" SpillReloadCopies")[2].partition("\n...")[0]
    wanted = sum(float(line.split("'")[1]) for line in last.splitlines() if "Cost:" in line)
    assert spill_costs(remarks) == {"f": pytest.approx(wanted)}
