"""python -m codex_compat_reference.host --state DIR [--settings FILE]"""

import argparse
import asyncio
import logging
import signal
import sqlite3
import sys
from pathlib import Path

from codex_compat_reference.host.errors import Failure
from codex_compat_reference.host.host import Host
from codex_compat_reference.host.service import serve


def main() -> None:
    parser = argparse.ArgumentParser(description="A Codex host, driven by JSON lines on standard input.")
    parser.add_argument("--state", type=Path, required=True, help="the folder for the mirror")
    parser.add_argument("--settings", type=Path, help="a JSON file; the method `reload` reads it again")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(levelname)s %(message)s")
    # All that was acknowledged is on disk, so there is nothing to tidy up.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        host = Host(arguments.state, arguments.settings)
    except Failure as failure:
        sys.exit(str(failure))
    except (OSError, sqlite3.Error) as error:
        sys.exit(f"Cannot open the mirror in {arguments.state}: {error}")
    asyncio.run(serve(host))


if __name__ == "__main__":
    main()
