# For a GPU (run with `--gpus all`) or a CPU:  docker build -t facegan .
# Smaller, for a CPU only:  docker build -t facegan --build-arg TORCH_INDEX=https://download.pytorch.org/whl/cpu .
# Then:  docker run --rm --user "$(id -u):$(id -g)" -v "$PWD:/data" facegan facegan reconstruct photo.jpg -o faces
# Training's workers need more shared memory than Docker's default: add `--shm-size 2g`.
FROM python:3.14-slim

# PyPI's torch brings its own CUDA libraries. It is the largest layer, so it comes before what changes.
ARG TORCH_INDEX=https://pypi.org/simple
# pyproject.toml holds the versions.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --index-url "$TORCH_INDEX" torch torchvision

COPY . /src
RUN pip install --no-cache-dir /src \
    && useradd --uid 1000 --home-dir /cache facegan \
    && install -d -o facegan /cache /data

# With `--user`, the uid has no home and no name, so every cache goes where anyone can write.
ENV HOME=/cache USER=facegan NUMBA_CACHE_DIR=/cache/numba
# ONNX Runtime reports to its maker by default, and would leave one device identifier in every copy of the image.
ENV ORT_DISABLE_TELEMETRY=1
USER 1000
WORKDIR /data
RUN facegan download --no-training && chmod -R a+rwX /cache

CMD ["python", "-m", "facegan.train", "experiment=quick"]
