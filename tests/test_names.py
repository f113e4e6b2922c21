"""A name leads a reader to one place."""

import ast
from collections import Counter
from pathlib import Path

import warmstart as ws


def test_no_class_name_is_defined_twice():
    modules = (ast.parse(path.read_text(encoding="utf-8")) for path in Path(ws.__file__).parent.rglob("*.py"))
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []
