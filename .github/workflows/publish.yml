name: publish

on:
  workflow_dispatch:
  release:
    types: [published]

permissions:
  contents: read

jobs:
  atlas:
    strategy:
      fail-fast: false
      matrix:
        library: [transformers, diffusers, timm, torchvision]
    runs-on: ubuntu-latest
    timeout-minutes: 350
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install ".[hf,pptx]" torchvision
      - run: python -m scripts.atlas build/atlas ${{ matrix.library }}
      - uses: actions/upload-artifact@v4
        with:
          name: atlas-${{ matrix.library }}
          path: build/atlas

  site:
    needs: atlas
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pages: write
      id-token: write
    environment: github-pages
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install ".[docs,hf,pptx]"
      - run: python scripts/build_site.py
      - uses: actions/download-artifact@v4
        with:
          pattern: atlas-*
          path: build/site/atlas
          merge-multiple: true
      # Every model is there by now, so this only writes the index of all four libraries.
      - run: python -m scripts.atlas build/site/atlas
      - uses: actions/upload-pages-artifact@v3
        with:
          path: build/site
      - uses: actions/deploy-pages@v4
