"""Put the names from the inliner's remarks to the rows that came through the channel."""

import numpy as np

from mlgoscope.advisors.reserved import CALL_SITE
from mlgoscope.corpus.readers.remarks import Remark
from mlgoscope.corpus.recording_format import CallSites
from mlgoscope.toolchain.channel import Exchange

_UNNAMED = Remark("", "", "", 0, 0, "", (), (), inline=False)


def call_sites(exchange: Exchange, remarks: list[Remark]) -> CallSites:
    """Mandatory inlinings add remarks that had no question, so join in order on the values."""
    found = []
    if remarks and exchange.payloads:
        columns = exchange.columns()
        rows = np.stack(
            [columns[name].reshape(len(exchange.payloads), -1)[:, 0] for name in remarks[0].names],
            axis=1,
        )
        position = 0
        for values, decision in zip(
            map(tuple, rows.astype(np.int64).tolist()), exchange.decisions, strict=True
        ):
            ahead = (
                i
                for i in range(position, len(remarks))
                if (remarks[i].values, remarks[i].inline) == (values, decision)
            )
            match = next(ahead, None)
            found.append(_UNNAMED if match is None else remarks[match])
            position = position if match is None else match + 1
    found += [_UNNAMED] * (len(exchange.payloads) - len(found))
    return CallSites(**{name: [getattr(remark, name) for remark in found] for name in CALL_SITE})
