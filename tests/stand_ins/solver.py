"""Stands in for a solver whose time a test chooses: `-pc_type takes0.3` solves for 0.3 s, on top of any `-extra_pc_time`.

Other types are `diverges`, `stalls` (at its iteration limit), `crashes` and `lucky`, which is fast only once.
With no type it takes a second. Each launch is appended to launches.jsonl.
"""

import json
import os
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from petsc_printer import report, row

if os.environ.get("PMI_RANK", os.environ.get("SLURM_PROCID", "0")) != "0":
    sys.exit()
ranks = int(os.environ.get("PMI_SIZE", os.environ.get("SLURM_STEP_NUM_TASKS", "1")))
words = [*sys.argv[1:], "-"]
options = {
    word: "" if words[at + 1][0] == "-" else words[at + 1] for at, word in enumerate(words[:-1]) if word[0] == "-"
}
kind, record = options.get("-pc_type", "takes1"), Path("launches.jsonl")
is_first = not record.exists() or f'"{kind}"' not in record.read_text()
with open(record, "a") as stream:
    stream.write(json.dumps({"argv": [kind, *sys.argv[1:]], "options": options, "pid": os.getpid()}) + "\n")

if kind == "crashes":
    sys.exit(3)
seconds = float(kind[5:]) if kind.startswith("takes") else 0.01 if is_first else 0.5
seconds += float(options.get("-extra_pc_time", 0))
time.sleep(seconds + float(options.get("-pc_set_up_time", 0)) + float(options.get("-start_up", 0)))
reason = {"diverges": "DIVERGED_DTOL", "stalls": "DIVERGED_ITS"}.get(kind)
print(
    f"Linear solve {f'did not converge due to {reason}' if reason else 'converged due to CONVERGED_RTOL'} iterations 9"
)
table = [f"{name} {value}".strip() for name, value in options.items()]
set_up = float(options.get("-pc_set_up_time", 0))
rows = [row("KSPSolve", 1, seconds, flop=1e6), row("PCSetUp", 1, set_up)]
print(report({"Main Stage": (seconds + set_up + 0.01, rows)}, ranks=ranks, options=table))
