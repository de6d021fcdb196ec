# Sourced by the examples. It starts a server on a temporary folder, and removes both at exit.
unset DATABASE_URL REDIS_URL
HORUS_DATA_DIR=$(mktemp -d)
HORUS_TASK_PATH=$(dirname "$0")
export HORUS_DATA_DIR HORUS_TASK_PATH HORUS_ENV_FILE=/dev/null

horus serve --port "${PORT:-8765}" >"$HORUS_DATA_DIR/log" 2>&1 &
started=$!
trap 'kill $started; wait; rm -r "$HORUS_DATA_DIR"' EXIT
server=$started

# Repeat a command until it prints a line that matches, and show the first such line.
await() {
    pattern=$1
    shift
    until "$@" | grep "$pattern" >"$HORUS_DATA_DIR/found"; do
        kill -0 $server 2>/dev/null || { cat "$HORUS_DATA_DIR/log"; exit 1; }
        sleep 0.5
    done
    head -n 1 "$HORUS_DATA_DIR/found"
}

await "Worker ready" cat "$HORUS_DATA_DIR/log" >/dev/null
await "Beat ready" cat "$HORUS_DATA_DIR/log" >/dev/null
