name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    container:
      # Debian 12 has the Coq release that the tests are written for, and bubblewrap needs to create namespaces.
      image: python:3.11-bookworm
      options: --privileged
    env:
      # PyPI's PyTorch comes with gigabytes of CUDA, and the runner's disk is small.
      PIP_NO_CACHE_DIR: 1
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
