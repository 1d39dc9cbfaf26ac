"""What installed packages add through entry points. Using a built-in name needs no scan."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from ssebench.errors import SSEBenchError, UserError, unknown

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

COMMANDS_GROUP = "ssebench.commands"
BACKENDS_GROUP = "ssebench.backends"
TOOL_LAYERS_GROUP = "ssebench.tool_layers"

KINDS = {COMMANDS_GROUP: "command", BACKENDS_GROUP: "backend", TOOL_LAYERS_GROUP: "tool layer"}

T = TypeVar("T")


class ExtensionError(UserError):
    """An extension is unknown, is registered twice, does not load, or does not keep its contract."""


def installed(group: str) -> dict[str, list["EntryPoint"]]:
    """The entry points of `group` by name. None of them is imported."""
    from importlib.metadata import distributions

    found: dict[str, dict[str, EntryPoint]] = {}
    for package in distributions():
        # One package's damaged metadata must not hide the others', as it would from `entry_points()`.
        try:
            points = package.entry_points.select(group=group)
        except (TypeError, ValueError):
            continue
        for point in points:
            # A package that is on the path twice is imported from the first place.
            found.setdefault(point.name, {}).setdefault(package.name, point)
    return {name: list(found[name].values()) for name in sorted(found)}


def names(group: str, built_in: Collection[str] = ()) -> list[str]:
    return sorted({*built_in, *installed(group)})


def find(group: str, name: str, built_in: Collection[str] = ()) -> "EntryPoint":
    """The one entry point called `name`."""
    found = installed(group)
    if name not in found:
        raise ExtensionError(str(unknown(KINDS[group], name, {*built_in, *found})))
    if len(points := found[name]) > 1:
        packages = " and ".join(sorted(map(package_of, points)))
        raise ExtensionError(f"the {KINDS[group]} {name!r} comes from {packages}; uninstall all but one")
    if name in built_in:
        raise fault(points[0], "has the name of a built-in one, which is used instead")
    return points[0]


def load_subclass(point: "EntryPoint", base: type[T]) -> type[T]:
    with blaming(point, "does not load"):
        loaded = point.load()
    if not (isinstance(loaded, type) and issubclass(loaded, base)):
        raise fault(point, f"is not a subclass of ssebench.extensions.{base.__name__}")
    if missing := sorted(getattr(loaded, "__abstractmethods__", ())):
        raise fault(point, f"lacks {', '.join(missing)}")
    return loaded


@contextmanager
def blaming(point: "EntryPoint", what: str) -> Iterator[None]:
    """Turn whatever the extension's code raises in the block into an error that names its package."""
    try:
        yield
    except (Exception, SystemExit) as error:
        reason = str(error) if isinstance(error, SSEBenchError) else f"{type(error).__name__}: {error}"
        raise fault(point, f"{what}: {reason}") from error


def fault(point: "EntryPoint", what: str) -> ExtensionError:
    return ExtensionError(f"the {KINDS[point.group]} {point.name!r} of {package_of(point)} {what}")


def package_of(point: "EntryPoint") -> str:
    return f"{point.dist.name} {point.dist.version}" if point.dist else point.value
