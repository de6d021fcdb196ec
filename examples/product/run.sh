#!/bin/sh
# Runs product.py against a throwaway Horus.
# Usage: [PORT=8765] examples/product/run.sh [MODEL [BASE_URL [ACME_KEY GLOBEX_KEY]]], with Horus's `horus` and
# `python3` on the PATH. The default is Ollama, which takes any key.
set -eu

. "$(dirname "$0")/../throwaway.sh"

HORUS_URL=http://127.0.0.1:${PORT:-8765} HORUS_API_KEY=$(horus key create) \
    python3 "$(dirname "$0")/product.py" "${1:-llama3.2}" "${2:-http://127.0.0.1:11434/v1}" \
    "${3:-key-of-acme}" "${4:-key-of-globex}"
