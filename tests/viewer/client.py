"""One request to the viewer, with full control of its headers."""

import http.client
from contextlib import closing
from urllib.parse import urlsplit


def ask(url, path="", method="GET", body=None, **headers):
    """A `path` that starts with a slash goes without the token."""
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.hostname, parts.port, timeout=90)) as connection:
        target = path if path.startswith("/") else parts.path + path
        connection.request(method, target, body, headers)
        response = connection.getresponse()
        response.body = response.read()
        return response
