# Tries this repository's action, on request.
name: action
on: workflow_dispatch
permissions:
  contents: read
jobs:
  conform:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          gpu: mi300x
          flags: --cus 8 --timeout 10m
          run: pumice conform --backend real
