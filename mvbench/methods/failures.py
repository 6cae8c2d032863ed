"""An exception in a method's code, in one line that says where."""

import traceback
from pathlib import Path

from mvbench.cache.dependencies import is_installed

_MVBENCH = Path(__file__).parents[1]


def cause(error: BaseException, package: str = "") -> str:
    """With the innermost place outside libraries and mvbench. `package` is the method's own."""
    text = f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if _is_own(frame.filename, package)]
    if not own or isinstance(error, SyntaxError):  # which names its file and line itself
        return text
    path = Path(own[-1].filename)
    path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    first_line, end, rest = text.partition("\n")
    return f"{first_line} ({path}, line {own[-1].lineno}){end}{rest}"


def _is_own(file: str, package: str) -> bool:
    path = Path(file)
    # Compiled code names a source that is not there, by a relative path.
    is_real = path.is_absolute() or path.is_file()
    return is_real and not path.is_relative_to(_MVBENCH) and not is_installed(file, package)
