"""A hub on this machine, which serves the folder `ORG/NAME` as that repository."""

import contextlib
import hashlib
import http.server
import re
import threading
from pathlib import Path

import pytest

#: By a repository's name: the status, and the hub's own word for the error.
REFUSALS = {
    "gated": (401, "GatedRepo"),
    "private": (401, "RepoNotFound"),
    "missing": (404, "RepoNotFound"),
    "moved": (404, "RevisionNotFound"),
    "denied": (403, ""),
}


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        asked = re.fullmatch(r"/([^/]+)/([^/]+)/resolve/[^/]+/(.+)", self.path)
        file = Path(self.server.folder, *asked.groups()) if asked else None
        if file and file.is_file():
            status, code, content = 200, "", file.read_bytes()
        else:
            status, code = REFUSALS.get(asked and asked[2], (404, "EntryNotFound"))
            content = b""
        if part := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            content = content[int(part[1]) : int(part[2]) + 1]
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        content = self.do_HEAD()
        self.server.bytes_sent += len(content)
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def local_hub(folder, cache):
    """Serve a folder, and point huggingface_hub at it with an empty cache."""
    constants = pytest.importorskip("huggingface_hub.constants")
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        server.folder, server.bytes_sent = folder, 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        host = f"http://127.0.0.1:{server.server_port}"
        template = host + "/{repo_id}/resolve/{revision}/{filename}"
        patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        patch.setattr(constants, "HF_HUB_CACHE", str(cache))
        patch.setattr(constants, "HF_HUB_OFFLINE", False)
        patch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        try:
            yield server
        finally:
            server.shutdown()
