"""A filter that is slow to start, as one that loads a model is. A line costs as many rounds as its first word says."""

import sys
import time

START_UP_SECONDS: float = 0.3

while time.process_time() < START_UP_SECONDS:
    pass

for line in sys.stdin:
    digest: int = 0
    for step in range(int(line.partition(" ")[0])):
        digest = (digest * 31 + step) % 1_000_003
    sys.stdout.write(f"{digest} {line}")
