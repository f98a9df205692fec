#!/usr/bin/env bash
# Makes .venv and installs aspectkit in it, unless that is up to date: bash scripts/install.sh [EXTRA]
# PYTHON names the interpreter to build it with.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
extra="${1:-}"
stamp=".venv/installed${extra:+-$extra}"
wanted="$(pwd; cat requirements.txt pyproject.toml | cksum)"
if [[ -f "$stamp" && "$(cat "$stamp")" == "$wanted" ]]; then
    exit 0
fi

python="${PYTHON:-python3}"
if ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "aspectkit needs Python 3.11 or newer. Name one, as in: PYTHON=python3.12 bash run.sh" >&2
        exit 2
    fi
    "$python" -m venv .venv
fi
echo "Installing into .venv; the log is .venv/install.log" >&2
install() {
    .venv/bin/python -m pip install "$@" >>.venv/install.log 2>&1 || { tail -n 20 .venv/install.log >&2; exit 1; }
}
install "$(grep '^torch==' requirements.txt)"
install -r requirements.txt ${extra:+-e ".[$extra]"}
echo "$wanted" >"$stamp"
