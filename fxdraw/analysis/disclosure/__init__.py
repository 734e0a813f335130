"""What may leave the process. Every file, pickle and notebook output is made from this.

In memory, a program has whole functions and absolute paths. `disclosed` gives one without them:

1. sources.py keeps as much code as was asked for, which statements.py cuts out.
2. graph/file_paths.py shortens the paths, in places and in free text.
3. migrations/settings.py hides the attributes of layers that an earlier release stored as text.
"""

from fxdraw.analysis.disclosure.programs import disclosed, disclosed_history, disclosed_report
from fxdraw.analysis.disclosure.sources import SOURCE_MODES, SourceMode

__all__ = ["SOURCE_MODES", "SourceMode", "disclosed", "disclosed_history", "disclosed_report"]
