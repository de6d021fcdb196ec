#!/bin/sh
# A person's schedule runs as that person, is suspended when their role goes, and resumes when it is back.
# Usage: [PORT=8765] examples/accounts/run.sh, with `horus` on the PATH. It leaves nothing behind.
set -eu

export HORUS_TASK_MODULES=reports SCHEDULE_ROLES=member SCHEDULE_MIN_INTERVAL_MINUTES=0
. "$(dirname "$0")/../throwaway.sh"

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
