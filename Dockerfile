# PyPI's torch brings its own CUDA libraries, so this runs on a CPU, or on a GPU with `docker run --gpus all`.
FROM python:3.11-slim
COPY pyproject.toml README.md LICENSE NOTICE /src/
COPY configs /src/configs
COPY facegan /src/facegan
RUN pip install --no-cache-dir /src && useradd --create-home facegan
USER facegan
WORKDIR /home/facegan
CMD ["python", "-m", "facegan.train", "experiment=quick"]
