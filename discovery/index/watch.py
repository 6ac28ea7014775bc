"""Watch a folder with inotify, so that a long-lived program need not check every file before every search."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from select import POLLIN, poll

from inotify_simple import INotify, flags, masks

from .manifest import IndexManifest

# On a network or shared folder, changes made elsewhere raise no event.
_LOCAL_FILE_SYSTEMS = frozenset({"btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"})
_WRITES = masks.ALL_EVENTS & ~(flags.ACCESS | flags.OPEN | flags.CLOSE_NOWRITE)


class Watch:
    """Linux queues an event before the write that caused it returns, so an empty queue proves that nothing changed."""

    def __init__(self, root: Path) -> None:
        self._root, self._owner = os.path.realpath(root), os.getpid()
        self._events: INotify | None = None
        self._covered: IndexManifest | None = None
        self._watched: set[tuple[str, int]] = set()
        """Each path with its stamp, which differs once the path leads to another file."""
        with suppress(OSError):
            if _is_local(self._root):
                self._events = INotify()

    def close(self) -> None:
        if self._events:
            self._events.close()
        self._events = None

    __del__ = close

    def is_quiet(self, manifest: IndexManifest) -> bool:
        """Tell whether none of the manifest's paths was written to since `restart`. If that is unknown, say no."""
        if not self._events or self._owner != os.getpid() or self._covered is not manifest:
            return False
        queue = poll()
        queue.register(self._events, POLLIN)
        return not queue.poll(0)

    def restart(self, manifest: IndexManifest) -> None:
        """Forget the changes so far, and watch the manifest's paths. Check them afterwards, so that none is missed."""
        if not self._events or self._owner != os.getpid():
            return
        self._covered = None
        # Below a folder that moved, a path may have led to another file for a while and still have its stamp.
        if any(event.mask & (flags.MOVE_SELF | flags.Q_OVERFLOW) for event in self._events.read(timeout=0)):
            self._watched = set()
        wanted = set(zip(manifest.paths, manifest.stamps, strict=True))
        try:
            if len(wanted) > _allowance():
                self.close()
                return
            # Files too, as one may be written through a hard link in another folder.
            for path, _ in wanted - self._watched:
                self._events.add_watch(f"{self._root}/{path}", _WRITES)
        except (FileNotFoundError, NotADirectoryError):
            pass  # The check that follows finds the path gone.
        except OSError:
            self.close()
        else:
            self._watched, self._covered = wanted, manifest


def _is_local(real_path: str) -> bool:
    place = os.path.join(real_path, "")
    lines = os.fsdecode(Path("/proc/self/mounts").read_bytes()).splitlines()
    kinds = {os.path.join(point.replace("\\040", " "), ""): kind for _, point, kind, *_ in map(str.split, lines)}
    above = max((point for point in kinds if place.startswith(point)), key=len, default="")
    involved = {kinds.get(above), *(kind for point, kind in kinds.items() if point.startswith(place))}
    return involved <= _LOCAL_FILE_SYSTEMS


def _allowance() -> int:
    """Return our share of the user's inotify watches. Editors need them too."""
    return int(Path("/proc/sys/fs/inotify/max_user_watches").read_bytes()) // 4
