"""Choose a model or a corpus: a sample, an upload or a path. The choice holds across pages."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import streamlit as st

from mlgoscope.advisors import GENERIC
from mlgoscope.core.tools import OPENING_CHOICE
from mlgoscope.corpus.corpus import Corpus
from mlgoscope.corpus.loading import SAMPLE_CORPORA, fingerprint, read_corpus
from mlgoscope.models.loading import load_model
from mlgoscope.models.model import Model
from mlgoscope.models.samples import SAMPLE_MODELS
from mlgoscope.ui.access import permits
from mlgoscope.ui.widgets.elements import private_folder, remembered

SAMPLE, UPLOAD, PATH, NONE = "Sample", "Upload", "Path", "None"
GIVEN = "Given"
"""What the command line named, or a recording that was opened as the corpus."""

sample_model = cache(load_model)


@cache
def sample_corpus(name: str) -> Corpus:
    return read_corpus([name])


def pick_model(
    label: str, key: str, default: str = "sample-inliner", optional: bool = False
) -> Model | None:
    kind = _kind(label, key, optional)
    if kind == SAMPLE:
        _keep(f"{key} sample", default)
        name = st.selectbox(
            f"{label} sample",
            list(SAMPLE_MODELS),
            key=f"{key} sample",
            persist_state="session",
            label_visibility="collapsed",
        )
        return sample_model(name)
    paths = _paths(
        label,
        key,
        kind,
        "A TOSA, ONNX or TFLite file, a policy folder, or a release zip.",
        several=False,
    )
    return remembered(key, _state_of(paths), lambda: load_model(paths[0])) if paths else None


def pick_corpus(label: str, key: str, model: Model | None, optional: bool = False) -> Corpus | None:
    kind = _kind(label, key, optional)
    if kind == SAMPLE:
        if model is None:
            name = st.selectbox(
                f"{label} sample",
                list(SAMPLE_CORPORA),
                key=f"{key} sample",
                persist_state="session",
                label_visibility="collapsed",
            )
        elif (
            model.advisor.is_users
            or (name := f"sample-{model.advisor.name}-logs") not in SAMPLE_CORPORA
        ):
            st.caption(
                "No sample has this model's inputs. Upload a table whose columns bear their names."
            )
            return None
        return sample_corpus(name)
    paths = _paths(
        label,
        key,
        kind,
        "Logs, remarks, traces or tables; singly, zipped or in a folder.",
        several=True,
    )
    if not paths:
        return None
    advisor = model.advisor if model and model.advisor.is_users else GENERIC
    return remembered(key, (_state_of(paths), advisor), lambda: read_corpus(paths, advisor))


def with_advisor(model: Model) -> Model:
    """The model, read as the advisor's whose file was uploaded or named on the command line."""
    with st.expander("Your own advisor"):
        paths = _paths("Advisor", "advisor", UPLOAD, "A TOML file that names its features.", False)
    advisor = paths[0] if paths else st.session_state.get("advisor given")
    return remembered("advised", (model, advisor), lambda: load_model(model, advisor))


def use_sample_model(name: str, key: str = "model") -> None:
    request({f"{key} kind": SAMPLE, f"{key} sample": name})


def use_corpus(path: Path) -> None:
    request({"corpus kind": GIVEN, "corpus given": [str(path)]})


def request(state: Mapping[str, object]) -> None:
    """Takes effect when the sidebar is next drawn, since a drawn widget cannot be set."""
    st.session_state.setdefault("requested", {}).update(state)


def apply_requests() -> None:
    if "requested" not in st.session_state and (
        opening := json.loads(os.environ.get(OPENING_CHOICE, "{}"))
    ):
        st.session_state.update({f"{what} given": given for what, given in opening.items()})
    st.session_state.update(st.session_state.get("requested", {}))
    st.session_state["requested"] = {}


def _keep(key: str, default: str) -> None:
    """On a new page, the browser's widget learns its value only if that is set again."""
    st.session_state[key] = st.session_state.get(key, default)


def _kind(label: str, key: str, optional: bool) -> str:
    given = [GIVEN] if st.session_state.get(f"{key} given") else []
    _keep(f"{key} kind", given[0] if given else SAMPLE)
    kinds = [*given, SAMPLE, UPLOAD, PATH]
    if optional:
        kinds.append(NONE)
    return (
        st.segmented_control(
            f"**{label}**",
            kinds,
            key=f"{key} kind",
            required=True,
            persist_state="session",
            wrap=True,
        )
        or SAMPLE
    )


def _paths(label: str, key: str, kind: str, accepted: str, several: bool) -> list[str]:
    if kind == GIVEN:
        return list(st.session_state[f"{key} given"])
    if kind == PATH and permits("paths"):
        typed = st.text_input(
            f"{label} path",
            key=f"{key} path",
            persist_state="session",
            placeholder=accepted,
            label_visibility="collapsed",
        )
        return [path] if (path := typed.strip().strip("'\"")) else []
    if kind != UPLOAD:
        return []
    st.file_uploader(
        accepted,
        accept_multiple_files=several,
        key=f"{key} files",
        on_change=_keep_upload,
        args=(key,),
    )
    return list(st.session_state.get(f"{key} uploaded", []))


def _keep_upload(key: str) -> None:
    """An uploader forgets its files on another page, so they are kept on disk."""
    for earlier in st.session_state.get(f"{key} uploaded", [])[:1]:
        shutil.rmtree(Path(earlier).parent, ignore_errors=True)
    uploads = st.session_state[f"{key} files"] or []
    folder = private_folder() / "upload"
    folder.mkdir()
    paths: list[str] = []
    for upload in uploads if isinstance(uploads, list) else [uploads]:
        name = Path(upload.name.replace("\0", "")).name.lstrip(".")[-60:] or "upload"
        path = folder / (f"{len(paths)}-{name}" if (folder / name).exists() else name)
        path.write_bytes(upload.getbuffer())
        paths.append(str(path))
    st.session_state[f"{key} uploaded"] = paths


def _state_of(paths: Sequence[str]) -> tuple[str, ...]:
    """Changes when the files do. A sample's name has none."""
    present = [path for path in paths if Path(path).expanduser().exists()]
    return (*paths, fingerprint(present) if present else "")
