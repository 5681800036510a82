"""Rules that stand for a policy, against pandas' and a C++ compiler's reading of their text."""

import json
import re

import numpy as np
import pytest

import mlgoscope as ms
from tests.support import MLGOSCOPE, refused, run, written
from tests.toolchain.projects import SOURCES

LOGS = "sample-inliner-logs"
KNOWN = [
    "if callee_users >= 9 and callsite_height >= 2 then 0",
    "if cost_estimate <= 15 then 1",
    "if callee_basic_block_count <= 3 and nr_ctant_params >= 1 then 1",
]


def as_pandas_reads(rules, otherwise, rows):
    parts = [re.fullmatch(r"if (.*) then (\d+)", rule).groups() for rule in rules]
    return np.select([rows.eval(test) for test, _ in parts], [int(d) for _, d in parts], otherwise)


@pytest.fixture(scope="module")
def known():
    policy = ms.patch("sample-inliner", rules=[*KNOWN, "if callee_users >= 0 then 0"])
    return ms.distill(policy, LOGS)


def test_three_known_rules_come_back(known):
    rows = ms.load_corpus(LOGS).to_frame()
    assert len(known.rules) == 3 and known.agreement == 1 and not known.exceptions.any()
    ours = as_pandas_reads(known.rules, known.otherwise, rows)
    np.testing.assert_array_equal(ours, as_pandas_reads(KNOWN, 0, rows))
    assert known.taken[0] == rows.eval(known.rules[0][3:-7]).sum()


def test_the_report_gives_each_rule_in_words_and_as_patch_takes_it(known):
    report = str(known)
    assert report.startswith("3 rules predict 100% of") and "not learned from" in report
    assert (
        "If the callee has at most 8 users, and the estimated cost is at most 15: inline" in report
    )
    assert "if callee_users <= 8 and cost_estimate <= 15 then inline" in report


def test_the_trained_inliner_s_rules_hold_on_another_project(inliner, data, clang, tmp_path):
    logs, saved = data / "logs/inliner", tmp_path / "rules.tosa.mlir"
    result = ms.distill(inliner, [logs / name for name in ("lua", "zlib", "jsoncpp")], saved)
    rows = ms.load_corpus(logs / "leveldb").to_frame()
    read = as_pandas_reads(result.rules, result.otherwise, rows)
    assert len(result.rules) <= 12 and result.heuristic_agreement < result.agreement
    assert np.mean(read == ms.score(inliner, logs / "leveldb").decisions) >= 0.95
    for engine in ("batch", "cpp"):
        np.testing.assert_array_equal(ms.score(saved, logs / "leveldb", engine).decisions, read)

    names = re.findall(r"^    int64_t (\w+)", result.cpp, re.MULTILINE)
    arguments = ", ".join(f"v[{i}]" for i in range(len(names)))
    main = f"""
#include <iostream>
int main() {{
  for (int64_t v[{len(names)}];; std::cout << decide({arguments}) << " ")
    for (auto &each : v) if (!(std::cin >> each)) return 0;
}}"""
    source = written(tmp_path / "rules.cpp", result.cpp + main)
    run(clang, "--driver-mode=g++", source, "-o", tmp_path / "rules")
    printed = run(tmp_path / "rules", input=rows[names].to_csv(sep=" ", header=False, index=False))
    np.testing.assert_array_equal(np.array(printed.split(), int), read)


def test_the_rules_are_a_model_like_any_other(known):
    more = ms.patch(known, rules="if callee_users == 1 then 1")
    assert more.rules[1:] == known.rules
    assert ms.lower(known, "llvm").failure is None
    assert ms.export({"rules": known}).files


def test_the_command(tmp_path):
    answer = json.loads(run(MLGOSCOPE, "distill", "three-features", LOGS, "--rules", "1", "--json"))
    rows = ms.load_corpus(LOGS).to_frame()
    read = as_pandas_reads(answer["rules"], answer["otherwise"], rows)
    assert len(answer["rules"]) == 1 and answer["agreement"] == 1
    np.testing.assert_array_equal(read, ms.score("three-features", LOGS).decisions)


def test_a_constant_policy_needs_no_rule():
    result = ms.distill("always-inline", LOGS)
    assert (result.rules, result.otherwise, ms.decide(result).decision) == ([], 1, 1)


def test_refined_rules_have_the_size_that_record_gives(clang, lld, tmp_path):
    command = [clang, "-Oz", "-c", str(SOURCES / "emitter.c")]
    unrefined = ms.distill("sample-inliner-next", LOGS, rules=1)
    result = ms.distill("sample-inliner-next", LOGS, rules=1, builds=[command], jobs=1)
    sizes = [
        ms.record(command, tmp_path / str(number), policy, jobs=1).linked
        for number, policy in enumerate([result, unrefined, "sample-inliner-next"])
    ]
    assert result.sizes.rules_bytes == sizes[0].policy_bytes < sizes[1].policy_bytes
    assert result.sizes.network_bytes == sizes[2].policy_bytes


def test_what_cannot_be_distilled_is_refused():
    with refused("decisions have labels"):
        ms.distill("sample-eviction", "sample-eviction-logs")
    with refused("from 1 to"):
        ms.distill("three-features", LOGS, rules=0)
