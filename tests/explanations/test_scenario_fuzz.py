"""Whatever a scenario's file or link holds, it opens or gives an error in our own words."""

import base64
import json
import zlib

import pytest

import mlgoscope as ms
from mlgoscope.explanations.scenario import StoredScenario
from tests.fuzzing import mutations
from tests.support import refused

FIELDS = {
    "format": "mlgoscope scenario",
    "version": 1,
    "model": "sample-eviction",
    "row": 3,
    "start": {"mask": [1] * 33, "progress": 0.5},
    "changes": {"progress": "inf"},
}
ODD = [None, True, -1, 10**400, 1.5, float("nan"), "", "\ud800", [], [[]], [[1], [1, 2]], {"a": 1}]
ODD += [json.loads("[" * depth + "1" + "]" * depth) for depth in (40, 64, 100)]


def assert_opened_or_refused(read, inputs):
    model, outcomes = ms.load_model("sample-eviction"), set()
    for given in inputs:
        try:
            read(given).for_model(model)[0].to_token(model)
            outcomes.add("opened")
        except ms.MlgoscopeError as error:
            outcomes.add("refused")
            assert error.__cause__ is None or str(error.__cause__) not in str(error)
    assert outcomes == {"opened", "refused"}


def test_files():
    odd = [
        *ODD,
        FIELDS | {"\ud800": 1},
        *(FIELDS | {key: value} for key in FIELDS for value in ODD),
        *(FIELDS | {"changes": {name: value}} for name in FIELDS["start"] for value in ODD),
    ]
    pieces = [b"[", b"]", b"{", b'"', b",", b"null", b"1e999", b"9" * 5000, b"[" * 5000, b"\xff"]
    damaged = mutations([json.dumps(FIELDS).encode()], pieces, 500)
    files = [*(json.dumps(fields).encode() for fields in odd), *damaged]
    assert_opened_or_refused(StoredScenario.from_json, files)


@pytest.mark.parametrize("name", ["version", "model", "row", "start", "changes"])
def test_a_missing_or_mistyped_field_is_named(name):
    without = {key: value for key, value in FIELDS.items() if key != name}
    for fields in (without, FIELDS | {name: [1]}):
        with refused(f"lacks or misstates “{name}”"):
            StoredScenario.from_json(json.dumps(fields).encode())


def test_links():
    token = base64.urlsafe_b64encode(zlib.compress(json.dumps(FIELDS).encode()))
    damaged = mutations([token], [b"A", b"=", b"%3D", b" ", b"\xe9"], 500)
    assert_opened_or_refused(StoredScenario.from_token, [t.decode("latin-1") for t in damaged])
