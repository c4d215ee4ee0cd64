"""Image classification and segmentation."""

import os

# By default, an idle OpenMP thread spins for milliseconds, on a core that the thread it waits for needs if another
# process is busy. libgomp and Intel's or LLVM's runtime read these when PyTorch is first imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    os.environ.setdefault("KMP_BLOCKTIME", "0")

MODEL_FILE_NAME = "classifier.safetensors"
