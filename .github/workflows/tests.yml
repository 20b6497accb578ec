name: Tests

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install what the tests of windows need
        run: sudo apt-get update -qq && sudo apt-get install -qq --no-install-recommends xvfb xdotool
      - run: make test
      - name: Fuzz 60 nets with a fresh seed, which is printed
        run: .venv/bin/doomformer fuzz --nets 60
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: fuzz-failures
          path: fuzz-*.json
          if-no-files-found: ignore
