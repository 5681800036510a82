import re
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from mlgoscope import plots
from tests.support import ROOT, run

NOTEBOOKS = ROOT / "notebooks"
# What each story must have come to, as one more cell.
ENDINGS = {
    "4-walkthrough": """
sizes = {result.policy: result.policy_bytes for result in evaluation.results}
assert sizes[patched.model.name] < recording.linked.heuristic_bytes < sizes[policy.name]
assert why.decision == 1 and "cost_estimate" in why.counterfactuals[0].changes
assert (work / "exported/small_plugin.cpp").is_file()
""",
    "5-train-your-own-policy": """
for fitted, policy in ((trees, tree_policy), (network, network_policy)):
    assert ms.score(policy, found.corpus).decisions.tolist() == fitted.predict(table).tolist()
assert [Path(result.build).name for result in evaluation.results] == ["calculator"] * 2
""",
}


@pytest.mark.parametrize("name", sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb")))
def test_a_notebook_runs_without_streamlit_or_the_network(name, new_python):
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell(ENDINGS.get(name, "")))
    last = "import sys; assert not {'streamlit', 'torch', 'tensorflow'} & set(sys.modules)"
    notebook.cells.append(nbformat.v4.new_code_cell(last))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": NOTEBOOKS}}).execute()
    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", ())]
    pages = "".join(data.get("text/html", "") for data in shown)
    assert "<table" in pages and not re.search(r"(src|href)=.(https?:)?//", pages)
    assert any("application/vnd.plotly.v1+json" in data for data in shown)


def test_the_widget_follows_an_edit():
    fields, result = plots.what_if("three-features").children
    (cost,) = (field for field in fields.children if field.description == "cost_estimate")
    for typed, shown in (("-15000", ": inline"), ("500", ": do not inline"), ("<b>", "&lt;b&gt;")):
        cost.value = typed
        assert shown in result.value


def test_importing_the_package_loads_nothing_heavy():
    loaded = run(sys.executable, "-c", "import sys, mlgoscope; print(*sys.modules)").split()
    assert not {"numpy", "pandas", "torch_mlir", "streamlit"} & set(loaded)


def test_a_worker_starts_without_pandas():
    modules = ["recording.jobs", "models.loading", "lowering.runner", "lowering.header"]
    imports = ", ".join(f"mlgoscope.{module}" for module in modules)
    loaded = run(sys.executable, "-c", f"import sys, {imports}; print(*sys.modules)").split()
    assert "pandas" not in loaded
