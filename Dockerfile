FROM python:3.12-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/kubefit && /opt/kubefit/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.12-slim
COPY --from=build /opt/kubefit /opt/kubefit
RUN useradd --system --uid 10001 --create-home kubefit && install --directory --owner kubefit /data
ENV PATH=/opt/kubefit/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    KUBEFIT_DATA_DIR=/data \
    KUBEFIT_HOST=0.0.0.0 \
    NUMBA_CACHE_DIR=/data/kernels
USER 10001
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["kubefit"]
CMD ["serve"]
