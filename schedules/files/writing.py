"""Writes YAML that `horus apply` reads back exactly."""

from typing import Any

import yaml


class _Dumper(yaml.CSafeDumper):
    def text(self, text: str) -> yaml.ScalarNode:
        # Only double quotes keep tabs and the rarer line breaks as they are.
        style = '"' if not text.replace("\n", "").isprintable() else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.text)


def as_yaml(content: Any) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=-1)
