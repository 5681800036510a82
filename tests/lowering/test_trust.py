"""Nothing in a model can get its own code compiled or run."""

import pytest

import mlgoscope as ms
from tests.support import refused, written

TYPE = "tensor<1xf32>"


def model_file(folder, body="", name="x", before=""):
    label = f'{{tf_saved_model.index_path = ["{name}"]}}'
    body = body or f"%1 = tosa.abs %0 : ({TYPE}) -> {TYPE}"
    text = (
        f"{before}\nfunc.func @main(%0: {TYPE} {label}) -> {TYPE} {{\n{body}\nreturn %1 : {TYPE}}}"
    )
    return written(folder / "model.mlir", text)


@pytest.mark.parametrize(
    ("before", "body", "message"),
    [
        ("func.func private @abort()", "", "external function abort"),
        ('emitc.verbatim "int planted;"', "", "emitc.verbatim"),
        ("", f'%1 = emitc.call_opaque "abort"(%0) : ({TYPE}) -> {TYPE}', "emitc.call_opaque"),
        ("", f"%1 = math.absf %0 : {TYPE}", "math.absf"),
        (
            "",
            '%1 = "tosa.custom"(%0) {operator_name = "abort", domain_name = "", '
            f'implementation_attrs = ""}} : ({TYPE}) -> {TYPE}',
            "tosa.custom",
        ),
    ],
)
def test_foreign_ops_are_refused(tmp_path, before, body, message):
    with refused(message):
        ms.load_model(model_file(tmp_path, body, before=before))


@pytest.mark.parametrize("name", [r"x\22, planted()}}; //", r"x\0Aplanted", r"x\5C", "x??/"])
def test_a_name_that_would_escape_its_quotes_never_reaches_cpp(tmp_path, name):
    model = ms.load_model(model_file(tmp_path, name=name))
    assert ms.decide(model, {model.inputs[0].name: -2}).decision == 2
    assert ms.lower(model).cpp is None
    with refused("cannot go into C\\+\\+"):
        ms.decide(model, engine="cpp")


def test_stray_attributes_and_locations_are_dropped(tmp_path):
    body = f'%1 = tosa.abs %0 {{note = "planted"}} : ({TYPE}) -> {TYPE} loc("planted")'
    files = dict(ms.lower(model_file(tmp_path, body)).files())
    assert "model.h" in files and "planted" not in str(files)
