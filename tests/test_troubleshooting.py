"""The troubleshooting page quotes messages as the code words them."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_quoted_messages_exist():
    sources = [path.read_bytes() for package in ("mx2onnx", "symbols") for path in (ROOT / package).rglob("*.py")]
    nodes = (node for source in sources for node in ast.walk(ast.parse(source)))
    strings = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    quoted = re.findall(r'"([^"]+)"', (ROOT / "docs" / "troubleshooting.md").read_text("utf-8"))
    assert quoted and [text for text in quoted if text not in strings] == []
