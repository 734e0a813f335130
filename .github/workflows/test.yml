name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  everything:
    runs-on: ubuntu-latest
    # .ci/run installs Debian's packages, as root.
    container: python:3.11-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install . pytest psutil
      - run: fxdraw doctor
      - run: fxdraw figure "torch.nn:TransformerEncoderLayer(512, 8)" --input 40x1x512 -f svg,png,pdf,html -o pictures
      - run: python -m pytest --noconftest tests/test_platform.py
      - uses: actions/upload-artifact@v4
        with:
          name: pictures-${{ matrix.os }}
          path: pictures
