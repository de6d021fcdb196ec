#!/bin/sh
# An agent with two Python tools, one of which waits for approval.
# Usage: [PORT=8765] examples/agents/run.sh [MODEL [BASE_URL]], with `horus` on the PATH. The default is Ollama.
set -eu

export HORUS_TASK_MODULES=stock
. "$(dirname "$0")/../throwaway.sh"

horus agent create buyer --model "${1:-llama3.2}" --base-url "${2:-http://127.0.0.1:11434/v1}" \
    --tool count_stock --tool reorder --needs-approval reorder
horus schedule create tea --cron "0 7 * * MON" --agent buyer \
    --prompt "Count the tea in stock. Reorder it if there are fewer than 10."
horus schedule run tea --wait

run=$(horus schedule runs tea --json | python3 -c 'import json, sys; print(json.load(sys.stdin)["runs"][0]["id"])')
if horus schedule runs tea | grep -q paused; then
    horus task answer "$run" --approve
    await "succeeded\|failed\|paused" horus schedule runs tea
fi
horus trace show "$run"
horus usage
