name: Campaign

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  campaign:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        vizdoom: ["1.3.3"]
        command:
          - fuzz --nets 20000 --workers 4
          - fuzz --nets 400 --edge --workers 2
          - fuzz --nets 1000 --edge --kind conveyors --workers 2
          - fuzz --nets 1000 --tiles --workers 2
          - fuzz --mutate
          - lint --fuzz --maps 10000
          - verify --lane-sweep
          - verify --lane-sweep --weights conveyors
          - verify --soak 1000000
          - verify --soak 1000000 --weights conveyors
          - facts
        include:
          - vizdoom: "1.3.2"
            command: facts
          - vizdoom: "1.3.2"
            command: fuzz --nets 1000 --workers 4
    env:
      OMP_NUM_THREADS: 1
      OPENBLAS_NUM_THREADS: 1
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install . vizdoom==${{ matrix.vizdoom }}
      - run: doomformer ${{ matrix.command }}
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: fuzz-failures-${{ strategy.job-index }}
          path: fuzz-*.json
          if-no-files-found: ignore

  lowest-versions:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install what the tests of windows need
        run: sudo apt-get update -qq && sudo apt-get install -qq --no-install-recommends xvfb xdotool
      - run: make test-lowest
        env:
          UV_TORCH_BACKEND: cpu
