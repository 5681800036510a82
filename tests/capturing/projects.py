"""A small project with a Makefile, and ways to evaluate a policy on a command."""

import mlgoscope as ms
from tests.cli.test_commands import invoke
from tests.support import written

WALKER = {
    "steps.c": """#include "stride.h"
        int sink(int);
        static int step(int x) { return sink(x) * sink(x + 1) + sink(x + 2) / (sink(x) | 1); }
        int walk(int x) { return step(x) + step(x + STRIDE) * step(x - 3); }""",
    "sink.c": "volatile int last; int sink(int x) { return last += x; }",
    "main.c": "int walk(int); int main(int count, char **words) { return walk(count) == 12345; }",
    # Only where `is_known` is inlined does the compiler know its argument.
    "probe.c": """volatile int port;
        int is_known(int x) { port += port * port * port * port; return __builtin_constant_p(x); }
        int was_inlined(void) { return is_known(1); }""",
    "tell.c": "int was_inlined(void); int main(void) { return was_inlined(); }",
    "Makefile": """CFLAGS = -Oz
walk: main.o steps.o sink.o
\t$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@
steps.o: stride.h
stride.h:
\techo '#define STRIDE 7' > $@
""",
}
ONE_STEP = "echo '#define STRIDE 7' > stride.h && {} -Oz main.c steps.c sink.c -o walk"
TELL = "$CC -Oz probe.c tell.c -o tell"
"""Makes a program that exits with 1 under `always-inline`, and with 0 in the plain build."""


def walker(folder):
    for name, text in WALKER.items():
        written(folder / name, text)
    return folder


def trial_of(folder, command, policy="always-inline", **options):
    (trial,) = ms.evaluate(policy, folder, build_with=command, **options).results
    return trial


def sizes_in(result):
    return {each.name: (each.baseline_bytes, each.policy_bytes) for each in result.targets}


def evaluate(folder, command, *words, status=0):
    """`always-inline`, on the command line."""
    arguments = "always-inline", "-p", folder, "--build-with", command, *words
    return invoke("evaluate", *arguments, status=status)
