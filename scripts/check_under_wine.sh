#!/usr/bin/env bash
# Runs tests/test_platform.py with Windows Python and the Windows wheel of Graphviz.
# It needs wine and micromamba, and keeps what it installs in build/wine.
set -euo pipefail
cd "$(dirname "$0")/.."

python_folder=$PWD/build/wine/python
export WINEPREFIX=$PWD/build/wine/prefix WINEDEBUG=-all

if [ ! -e "$python_folder/Lib/site-packages/pytest" ]; then
    micromamba create --quiet --yes --prefix "$python_folder" --platform win-64 \
        --channel conda-forge python=3.12
    python3 -m pip install --quiet --target "$python_folder/Lib/site-packages" \
        --platform win_amd64 --python-version 3.12 --only-binary :all: \
        pygraphviz pydot graphviz tqdm typing-extensions colorama pytest
fi

wine "$python_folder/python.exe" -m pytest --noconftest -p no:cacheprovider tests/test_platform.py "$@"
