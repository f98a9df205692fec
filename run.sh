#!/usr/bin/env bash
# Sets up .venv on first use, then runs the whole pipeline: bash run.sh [DATA_DIR] [options of `aspectkit run`]
set -euo pipefail
root="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"
bash "$root/scripts/install.sh"
exec "$root/.venv/bin/python" -m aspectkit run "$@"
