"""Keeps the tracking server's credentials out of everything that is printed or stored."""

import os
import re
from urllib.parse import quote, unquote

_USER_INFO = re.compile(r"(?<=://)([^:/\s]*):(.*)@")
_QUERY_SECRET = re.compile(r"(?i)[?&;](?:password|pwd|token)=([^&;]+)")


def split_credentials(uri: str) -> tuple[str, tuple[str, str] | None]:
    """`uri` without its user and password, and those two decoded."""
    found = _USER_INFO.search(uri)
    return (_USER_INFO.sub("", uri), (unquote(found[1]), unquote(found[2]))) if found else (uri, None)


def redact(text: str) -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    secrets = [password for _, password in _USER_INFO.findall(uri)] + _QUERY_SECRET.findall(uri)
    secrets += [os.environ.get(f"MLFLOW_TRACKING_{name}", "") for name in ("PASSWORD", "TOKEN")]
    for secret in filter(None, secrets):
        for spelling in (secret, unquote(secret), quote(secret, safe="")):
            text = text.replace(spelling, "***")
    return text
