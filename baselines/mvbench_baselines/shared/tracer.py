"""Within a Python program that `command` runs, it notes what the program loads.

A copy of this file is the program's `sitecustomize`. So it uses only the standard library, and
suits Python 3.8. Each event is a line of JSON beside the copy, for mvbench's recorder to hear.
"""
# ruff: noqa: PTH109, PTH118, PTH120, PTH123, SIM115  (the program may not want pathlib)

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import source_from_cache
from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_EVENTS = {"open", "import", "os.listdir", "os.scandir", "glob.glob", "os.rename", "os.remove"}
_STARTS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"}
_PASSING_ON = ("os", "posixpath", "ntpath", "pathlib", "glob", "collections", "_collections_abc")


def _trace(folder: str) -> None:
    log = open(os.path.join(folder, f"{os.getpid()}.trace"), "a", buffering=1)
    seen: set[str] = set()

    def tell(event: str, name: Any, writes: bool = False) -> None:
        with suppress(TypeError, ValueError, OSError):  # a file descriptor, say
            line = json.dumps([event, os.fsdecode(name), writes, os.getcwd()])
            if line not in seen:
                seen.add(line)
                print(line, file=log)

    def is_own_call() -> bool:
        frame: Any = sys._getframe(2)
        while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _PASSING_ON:
            frame = frame.f_back
        file = frame.f_code.co_filename if frame else "<frozen"
        return not file.startswith(("<frozen", _STANDARD_LIBRARY)) and "-packages" not in file

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and str(arguments[0]).endswith(".pyc"):
            with suppress(ValueError):
                tell("file", source := source_from_cache(arguments[0]))
                if "-packages" not in source and not source.startswith(_STANDARD_LIBRARY):
                    raise OSError  # Python then compiles the source, and misses no quick edit
        elif event == "open":
            tell("file", arguments[0], bool(arguments[2] & (os.O_WRONLY | os.O_CREAT)))
        elif event in ("import", "os.rename"):
            tell("file", arguments[1], event == "os.rename")
        elif event == "os.remove":
            if arguments[1] in (None, -1):  # or the name is not in the working folder
                tell("file", arguments[0], True)
        elif event in _EVENTS and is_own_call():
            tell("folder" if event != "glob.glob" else "listing", arguments[0] or ".")
        elif event in _STARTS and is_own_call():
            tell("child", repr(arguments[:2]))

    def listen_to(owner: Any, name: str, event: str, place: int) -> None:
        """These raise no audit event."""
        ask = getattr(owner, name)

        def asking(*arguments: Any, **keywords: Any) -> Any:
            if is_own_call():
                tell(event, arguments[place] if len(arguments) > place else "")
            return ask(*arguments, **keywords)

        setattr(owner, name, asking)

    sys.addaudithook(hear)
    listen_to(type(os.environ), "__iter__", "environment", 1)
    listen_to(type(os.environ), "__getitem__", "variable", 1)
    for name in ("exists", "isfile", "isdir"):
        listen_to(os.path, name, "asked", 0)
    for name in ("exists", "is_file", "is_dir"):
        listen_to(import_module("pathlib").Path, name, "asked", 0)
    tell("python", _STANDARD_LIBRARY)


def _give_way(folder: str) -> None:
    """To the program's own `sitecustomize`."""
    sys.path.remove(folder)
    this = sys.modules.pop(__name__)
    try:
        import_module(__name__)
    except ImportError:
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    _trace(os.path.dirname(__file__))
    _give_way(os.path.dirname(__file__))
