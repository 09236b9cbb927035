name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, system, zoo, wheel, claims]
    steps:
      - uses: actions/checkout@v4
      - if: matrix.target == 'test'
        run: apt-get update && apt-get install -y chromium
      - run: make ${{ matrix.target }}
