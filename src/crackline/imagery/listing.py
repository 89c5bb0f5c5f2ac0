"""Walking folders as people have them."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


def visible_files(root: Path, unreadable: Callable[[OSError], None] | None = None) -> Iterator[Path]:
    """Every file that is not hidden, in a fixed order. Linked folders are followed once."""
    seen = set()
    for folder, folders, names in os.walk(root, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        shown = (name for name in folders if not name.startswith(".") and name not in _SYSTEM_FOLDERS)
        folders[:] = sorted(shown, key=lambda name: (Path(folder, name).is_symlink(), name))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))
