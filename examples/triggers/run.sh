#!/bin/sh
# A webhook starts a handler, whose result starts an agent, whose report is delivered.
# Usage: [PORT=8765] examples/triggers/run.sh [MODEL [BASE_URL]], with `horus` on the PATH. The default is Ollama.
set -eu

inbox_port=${INBOX_PORT:-8766}
export HORUS_TASK_MODULES=orders HORUS_PUBLIC_URL="http://127.0.0.1:${PORT:-8765}"
. "$(dirname "$0")/../throwaway.sh"

inbox=$HORUS_DATA_DIR/inbox
python3 -u "$(dirname "$0")/../watch/host.py" "$inbox_port" /dev/null >"$inbox" &
started="$started $!"
await Listening cat "$inbox" >/dev/null

horus agent create writer --model "${1:-llama3.2}" --base-url "${2:-http://127.0.0.1:11434/v1}"
horus schedule create orders --webhook token --task total-order | tee "$HORUS_DATA_DIR/hook"
horus schedule create thanks --after orders --agent writer \
    --prompt "Tell the shop's owner about this order, in one sentence." \
    --deliver-to "http://127.0.0.1:$inbox_port/inbox"

url=$(grep -o 'http://.*' "$HORUS_DATA_DIR/hook")
secret=$(grep -o 'whsec_.*' "$HORUS_DATA_DIR/hook")
curl -sS "$url" -H "Authorization: Bearer $secret" -H "Content-Type: application/json" \
    -d '{"customer": "Corner Cafe", "lines": [{"price": 12}, {"price": 30}]}'
echo

await "succeeded\|failed" horus schedule runs thanks | grep succeeded || { horus schedule runs thanks; exit 1; }
await Delivered cat "$inbox"
