#!/usr/bin/env bash
# Makes .venv and installs aspectkit in it, unless that is up to date: bash scripts/install.sh [EXTRA]
# PYTHON names the interpreter to build it with, and TORCH_BUILD the build of torch.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
extra="${1:-}"
stamp=".venv/installed${extra:+-$extra}"
wanted="$(pwd; cat requirements.txt pyproject.toml | cksum)"
if [[ -f "$stamp" && "$(cat "$stamp")" == "$wanted" ]]; then
    exit 0
fi

if ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
    # gensim has no wheel for 3.14, and would have to be compiled.
    suits='import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))'
    python="${PYTHON:-}"
    for candidate in python3 python3.13 python3.12 python3.11; do
        if [[ -z "$python" ]] && "$candidate" -c "$suits" 2>/dev/null; then
            python="$candidate"
        fi
    done
    if [[ -z "$python" ]] || ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "aspectkit needs Python 3.11 to 3.13. Name one, as in: PYTHON=python3.12 bash run.sh" >&2
        exit 2
    fi
    "$python" -m venv .venv
fi
echo "Installing into .venv; the log is .venv/install.log" >&2
attempt() {
    .venv/bin/python -m pip install "$@" >>.venv/install.log 2>&1
}
install() {
    attempt "$@" || { tail -n 20 .venv/install.log >&2; exit 1; }
}

torch="$(grep '^torch==' requirements.txt)"
if ! .venv/bin/python -m pip list --format=freeze 2>/dev/null | grep "^$torch" >/dev/null; then
    choice="$(.venv/bin/python scripts/choose_torch.py)"
    read -r build size <<<"$choice"
    echo "torch: the $build build, about $size. TORCH_BUILD=cpu, cu126 or cu130 chooses another." >&2
    # First a wheel that pip has been pointed to, and then PyTorch's own index.
    if [[ "$build" != pypi ]] && ! attempt --no-deps --no-index "$torch+$build" &&
        ! attempt --no-deps --timeout 10 --retries 1 --index-url "https://download.pytorch.org/whl/$build" "$torch+$build"; then
        echo "That build is out of reach, so pip takes its usual one. On Linux that is for CUDA 13, about 3 GB." >&2
    fi
fi
install "$torch"
install -r requirements.txt ${extra:+-e ".[$extra]"}
echo "$wanted" >"$stamp"
