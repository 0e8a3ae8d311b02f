"""prints.py REGEX COMMAND...: succeeds if the command does, and its output has a match in which a dot takes any character.

CTest's own check of the output ignores the exit status.
"""

import re
import subprocess
import sys

done = subprocess.run(sys.argv[2:], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
print(done.stdout)
sys.exit(done.returncode or (0 if re.search(sys.argv[1], done.stdout, re.DOTALL) else f"no match for {sys.argv[1]!r}"))
