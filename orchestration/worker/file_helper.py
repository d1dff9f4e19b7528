"""A process that looks at files as another user, for a worker. `file_views` starts it, and asks it on stdin."""

import json
import sys

from orchestration.worker import files
from orchestration.worker.guardian.other_user import become


def main() -> None:
    """All that it needs is imported by now, since the user may not be allowed to read the installation."""
    become(json.loads(sys.argv[1]))
    view = files.FileView()
    for line in sys.stdin:
        question, path = json.loads(line)
        try:
            answer = {"found": getattr(view, question)(path)}
        except files.Unreadable as error:
            answer = {"unreadable": str(error)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
