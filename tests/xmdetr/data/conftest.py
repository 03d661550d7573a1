import json
import logging

import pytest


@pytest.fixture
def save(tmp_path):
    """Writes text, bytes or JSON content to a folder whose name is not ASCII."""

    def write(name, content):
        path = tmp_path / "données 数据" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content, ensure_ascii=False, indent=1)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def warnings(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("xmdetr"), "propagate", True)  # `main` turns it off
    return caplog
