name: check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: make test, Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: constraints.txt
      - run: RUN_SLOW_FEDERATION=1 make test
      - run: .ci/pins

  repeat:
    name: every small notebook gives the same output twice
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      IDS_OFFLINE: "1"
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: make repeat

  verify:
    name: one notebook of each paper, on real data
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v6
        with:
          path: data/raw
          key: data-${{ hashFiles('ids_core/data/datasets.py') }}
      - run: make data
      - run: make verify NOTEBOOKS="14 24 31"
      - run: make report export
      - uses: actions/upload-artifact@v7
        with:
          name: report
          path: build/report
      - uses: actions/upload-artifact@v7
        with:
          name: export
          path: build/export
