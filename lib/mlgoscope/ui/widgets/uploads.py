"""An uploader that hands its files over and keeps no copy."""

from collections.abc import Callable
from typing import Any

import streamlit as st
from streamlit.typing import UploadedFile

from mlgoscope.ui.internals import forget_upload
from mlgoscope.ui.state.shelves import Files
from mlgoscope.ui.widgets.binding import emptied
from mlgoscope.ui.widgets.sections import guarded


def uploader(label: str, key: str, take: Callable[[Files], object], several: bool = False) -> None:
    def arrived(value: Any) -> None:
        # A file that was taken is reported as deleted, until the browser has the next uploader.
        reported = value if isinstance(value, list) else [value]
        uploads = [upload for upload in reported if isinstance(upload, UploadedFile)]
        if uploads:
            with guarded():
                take([(upload.name, upload.getvalue()) for upload in uploads])
        for upload in uploads:
            forget_upload(upload.file_id)

    key, callback = emptied(key, arrived)
    st.file_uploader(label, accept_multiple_files=several, key=key, on_change=callback)
