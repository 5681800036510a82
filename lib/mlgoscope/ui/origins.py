"""Which pages may open a session: the server's own, and those of the proxy that the operator names.

Left to itself, Streamlit meets a foreign `Origin` by asking an outside service for this machine's
address, and admits any port of localhost. So no foreign one gets as far as Streamlit.
"""

import logging
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from mlgoscope.core.errors import MlgoscopeError

_USUAL_PORTS = {"http": 80, "https": 443}


def proxy_origin() -> str | None:
    """`MLGOSCOPE_ORIGIN` as a browser writes it: in lower case, with no path and no usual port."""
    if not (given := os.environ.get("MLGOSCOPE_ORIGIN", "").strip()):
        return None
    try:
        address = urlsplit(given.lower())
        if address.scheme in _USUAL_PORTS and address.hostname and address.port != 0:
            host = address.netloc.removesuffix(f":{_USUAL_PORTS[address.scheme]}")
            return f"{address.scheme}://{host}"
    except ValueError:
        pass
    raise MlgoscopeError(
        f"MLGOSCOPE_ORIGIN is {given}, which is no web address. Give the one that visitors open,"
        " such as https://example.org."
    )


def origin_check() -> Middleware:
    return Middleware(_OriginCheck, proxy_origin())


@dataclass(frozen=True)
class _OriginCheck:
    """Middleware that refuses a foreign page's WebSocket, and gives the proxy's its `Host` back."""

    app: ASGIApp
    proxy: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_refused = scope["type"] == "websocket" and not self._admit(MutableHeaders(scope=scope))
        await (WebSocketClose() if is_refused else self.app)(scope, receive, send)

    def _admit(self, headers: MutableHeaders) -> bool:
        origin, host = headers.get("origin"), headers.get("host")
        if origin is None or origin in (f"http://{host}", f"https://{host}"):
            return True
        if origin == self.proxy:
            headers["host"] = urlsplit(origin).netloc
            return True
        logging.getLogger(__name__).warning(
            "Refused a page from %r. If that is your proxy, name it in MLGOSCOPE_ORIGIN.", origin
        )
        return False
