#!/bin/sh
# A person's schedule runs as that person, is suspended when their role goes, and resumes when it is back.
# Usage: examples/accounts/run.sh [PORT], with `horus` on the PATH. It leaves nothing behind.
set -eu

unset DATABASE_URL REDIS_URL
HORUS_DATA_DIR=$(mktemp -d)
HORUS_TASK_PATH=$(dirname "$0")
export HORUS_DATA_DIR HORUS_TASK_PATH HORUS_ENV_FILE=/dev/null HORUS_TASK_MODULES=reports
export SCHEDULE_ROLES=member SCHEDULE_MIN_INTERVAL_MINUTES=0

horus serve --port "${1:-8765}" >"$HORUS_DATA_DIR/log" &
server=$!
trap 'kill $server; wait $server; rm -r "$HORUS_DATA_DIR"' EXIT

# Repeat a command until it prints a line that matches, and show the first such line.
await() {
    pattern=$1
    shift
    until "$@" | grep "$pattern" >"$HORUS_DATA_DIR/found"; do
        kill -0 $server
        sleep 0.5
    done
    head -n 1 "$HORUS_DATA_DIR/found"
}

echo "Without a role:"
horus account create analyst
horus schedule create hello --owner analyst --cron "every 2s" --task greet 2>&1 || true

echo "With one:"
horus account edit analyst --role member
horus schedule create hello --owner analyst --cron "every 2s" --task greet >/dev/null
await succeeded horus schedule runs hello --owner analyst

echo "After it is taken away:"
horus account edit analyst --no-roles
await "no role" horus schedule show hello --owner analyst

echo "After it is given back:"
horus account edit analyst --role member --role returned
horus schedule enable hello --owner analyst
await returned horus schedule runs hello --owner analyst
