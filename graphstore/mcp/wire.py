"""JSON as clients really send it."""

import re

# Escaped backslashes and whole pairs are matched too, so that neither is taken for a lone half.
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)


def mend(message: bytes) -> bytes:
    """JSON with U+FFFD for lone surrogates and invalid UTF-8, which strict parsers refuse."""
    text = message.decode("utf-8-sig", errors="replace")
    if "\\ud" in text or "\\uD" in text:
        text = _ESCAPES.sub(lambda escape: "\ufffd" if escape[1] else escape[0], text)
    return text.encode()
