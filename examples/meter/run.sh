#!/bin/sh
# A program that was written without Horus gets a trace, a cost and a budget.
# Usage: [PORT=8765] examples/meter/run.sh [MODEL [BASE_URL]], with `horus` on the PATH, and a `python3` that has
# the package openai, as Horus's own has. The default is Ollama.
set -eu

export HORUS_SHELL_HANDLER=true
. "$(dirname "$0")/../throwaway.sh"

model=${1:-llama3.2}
horus agent create local --model "$model" --base-url "${2:-http://127.0.0.1:11434/v1}" \
    --input-price 3 --output-price 15
payload=$(python3 -c 'import json, os, shlex, sys
command = shlex.join(["env", f"MODEL={sys.argv[2]}", sys.executable, os.path.abspath(sys.argv[1])])
print(json.dumps({"command": command}))' "$(dirname "$0")/tips.py" "$model")
horus schedule create tips --cron @daily --task horus.shell --payload "$payload" --meter local
horus schedule run tips --wait

echo "Again, with a budget that one call uses up:"
horus schedule edit tips --max-cost 0.00001
horus schedule run tips --wait || true
horus schedule runs tips
