#!/usr/bin/env bash
# Runs the tests that need CUDA, then the benchmark in fp32, fp16 and bfloat16.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=$PWD/.venv/bin:$PATH

python -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "error: torch sees no GPU")'
python -m pytest tests/models/test_cuda.py
python -m kibitz bench "$@"
