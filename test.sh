#!/usr/bin/env bash
# Installs the development tools on first use, then runs the tests: bash test.sh [options of pytest]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
bash scripts/install.sh dev
exec .venv/bin/python -m pytest -n 2 --dist loadfile "$@"
