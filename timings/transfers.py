"""The operations per training step that make the host wait for a GPU, counted on a pretend one.

python timings/transfers.py [MODEL...]
"""

import sys
from pathlib import Path

from machine import measure

if __name__ == "__main__":
    script = Path(__file__).parents[1] / "tests" / "placement.py"
    for name, found in measure(script, *(sys.argv[1:] or ("compact", "agra", "emersk")))[2].items():
        print(f"{name}: {found.get('error') or sum(found['blocking'].values())}")
        for place, count in found.get("blocking", {}).items():
            print(f"  {count} × {place}")
