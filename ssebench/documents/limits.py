"""How deep and how large a document may be. Each limit is far above what people write."""

from typing import Any

MAX_DEPTH = 64
# The JSON that we write, such as a manifest or a receipt, has the other documents inside it.
MAX_JSON_DEPTH = 2 * MAX_DEPTH

# An alias counts as all that it stands for.
MAX_YAML_VALUES = 200_000
MAX_YAML_CHARACTERS = 16 * 2**20


def is_deeper(data: Any, levels: int) -> bool:
    """Whether `data` has more than `levels` mappings and lists inside each other."""
    level = [data] if isinstance(data, dict | list) else []
    while level and levels:
        levels -= 1
        level = [
            member
            for each in level
            for member in (each.values() if type(each) is dict else each)
            if type(member) is dict or type(member) is list
        ]
    return bool(level)


def too_deep(levels: int) -> str:
    return f"nested too deeply: the limit is {levels} levels"
