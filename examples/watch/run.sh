#!/bin/sh
# Watch a page, report only its changes, and deliver them, under a budget.
# Usage: [PORT=8765] examples/watch/run.sh [MODEL [BASE_URL]], with `horus` on the PATH. The default is Ollama.
set -eu

inbox_port=${INBOX_PORT:-8766}
export HORUS_TASK_MODULES=watch WATCH_URL="http://127.0.0.1:$inbox_port/"
. "$(dirname "$0")/../throwaway.sh"

page=$HORUS_DATA_DIR/page
inbox=$HORUS_DATA_DIR/inbox
echo "Version 1.0: the first release." >"$page"
python3 -u "$(dirname "$0")/host.py" "$inbox_port" "$page" >"$inbox" &
started="$started $!"
await Listening cat "$inbox" >/dev/null

horus agent create watcher --model "${1:-llama3.2}" --base-url "${2:-http://127.0.0.1:11434/v1}" \
    --input-price 1 --output-price 5 --max-output-tokens 500
horus schedule create releases --cron "every 15m" --agent watcher \
    --prompt "Here is a changelog. In one sentence, tell me only what is new." \
    --gate page-changed --remember 3 \
    --deliver-to "${WATCH_URL}inbox" --alert-to "${WATCH_URL}inbox" \
    --max-cost 0.05 --daily-budget 0.50

echo "The page is new:"
horus schedule run releases --wait
echo "It has not changed, so no model is called:"
horus schedule run releases --wait
echo "It has changed:"
echo "Version 1.1: adds a dark theme." >>"$page"
horus schedule run releases --wait

while horus task list | grep -q "pending\|running"; do sleep 0.5; done
grep Delivered "$inbox" || true
horus schedule runs releases
